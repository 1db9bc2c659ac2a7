//! Recognising agents, and setting them up.

mod identifying;
mod setup;
mod unknown;
