//! Who is told: finding a seat when a watch is armed, and finding it again when it has moved.

pub mod environment;
pub mod moves;
pub mod prospects;
pub mod reconcile;
pub mod resolve;
pub mod scope;
pub mod sender;
