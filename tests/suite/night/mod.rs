//! A fleet with nobody there.

mod alerts;
mod seats;
mod turns;
