//! The rules. Nothing here does I/O or reads a clock.

pub mod activity;
pub mod alerts;
pub mod cause;
pub mod checks;
pub mod digest;
pub mod ending;
pub mod event;
pub mod job;
pub mod lines;
pub mod name;
pub mod notice;
pub mod project;
pub mod screen;
pub mod seat;
pub mod settings;
pub mod site;
pub mod source;
pub mod state;
pub mod steps;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod time;
pub mod turn;
pub mod watch;
