//! The ways by which a notice can reach a seat. `choice` picks one.

pub mod choice;
pub mod inbox_socket;
pub mod queue;
pub mod quick_wakes;
pub mod way;
