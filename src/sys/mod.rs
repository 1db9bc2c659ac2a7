//! The outside world, by subject.

pub mod embedded;
pub mod github;
pub mod logfile;
pub mod os;
pub mod remote;
pub mod role;
pub mod scheduler;
pub mod state;
pub mod systemd;
pub mod tmux;
