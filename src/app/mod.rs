//! What the program does, as short scripts over the layers below.

pub mod arm;
mod context;
pub mod courier;
pub mod doctor;
mod event;
pub mod follow;
pub mod hook;
pub mod inbox;
mod insist;
pub mod outbox;
mod pickup;
pub mod poke;
pub mod seats;
pub mod setup;
pub mod stop;
pub mod sweep;
pub mod tick;
pub mod waiter;

pub use context::Context;
