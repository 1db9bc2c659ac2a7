//! Other hosts and Slurm, by way of the user's own `ssh` and a POSIX shell.

pub mod link;
pub mod scripts;
pub mod shell;
