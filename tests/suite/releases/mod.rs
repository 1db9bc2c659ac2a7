//! What earlier releases left behind.

mod store;
mod upgrade;
