//! Conditions. A condition is a schedule and a check, and each kind of check has a file here.

pub mod ci;
pub mod condition;
pub mod finding;
pub mod github;
pub mod github_address;
pub mod path_wait;
pub mod peer;
pub mod port;

pub mod reminder;
pub mod review;
pub mod shell;
