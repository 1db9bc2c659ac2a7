//! `run`.

mod running;
