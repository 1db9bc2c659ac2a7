//! The state folder, and the files in it through which our processes find each other.

pub mod bell;
pub mod ending_slot;
pub mod error_log;
pub mod handshake;
pub mod hook_mark;
pub mod job_log;
pub mod lock;
pub mod memo;
pub mod messages;
pub mod paths;
pub mod queue;
pub mod secrets;
pub mod waiter_slot;
