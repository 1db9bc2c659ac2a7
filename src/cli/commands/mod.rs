//! A file for each command, with its arguments and its printing.

pub mod add;
pub mod chips;
pub mod clear;
pub mod doctor;
pub mod hook;
pub mod inbox;
pub mod lines;
pub mod list;
pub mod log;
pub mod manual;
pub mod mcp;
pub mod meta;
pub mod poke;
pub mod rearm;
pub mod resume;
pub mod run;
pub mod seats;
pub mod send;
pub mod setup;
pub mod start;
pub mod status;
pub mod stop;
pub mod wait;
