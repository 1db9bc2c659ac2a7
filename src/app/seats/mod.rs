//! Who is told: finding a seat when a watch is armed, and finding it again when it has moved.

pub mod environment;
pub mod owed;
pub mod reopened;
pub mod reseat;
pub mod resolve;
pub mod scope;
pub mod sender;
