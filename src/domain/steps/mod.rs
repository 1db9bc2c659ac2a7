//! The decisions of the processes in `roles`, as pure steps.
//!
//! Each step is given the time, so a minute's hold or a day's expiry is tested without waiting.

pub mod courier;
pub mod follower;
pub mod outcome;
pub mod stop;
pub mod tick;
