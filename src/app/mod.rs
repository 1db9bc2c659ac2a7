//! The operations that a front end offers, and the parts that they share with `roles`.
//!
//! An operation takes a [`Context`], the caller and a request, and returns a value or an [`Error`].
//! It may run in a process that lives on, so it prints nothing and ends no child that it did not
//! start.

pub mod alerts;
pub mod arm;
pub mod confined;
pub mod doctor;
pub mod lifecycle;
pub mod readers;
pub mod report;
pub mod seats;

pub mod checks;
mod context;
mod error;
pub mod outbox;

pub use context::Context;
pub use error::{Error, Result};
