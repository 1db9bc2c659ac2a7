//! The processes that work in the background, one file or folder for each.
//!
//! A role reads the world, asks `domain::steps` what to do, and does it. Unlike an operation, it
//! has its process to itself, so it may catch signals and end every child.

pub mod acknowledgement;
mod courier;
mod escort;
mod follower;
mod retry;
pub mod start;
mod supervisor;
mod tick;
pub mod trial;
pub mod waiter;
