//! Those that fetch notices themselves, in place of a courier.

pub mod audience;
pub mod hook;
pub mod inbox;
pub mod wait;
