//! Jobs.

mod daemons;
mod running;
mod terminals;
mod truth;
