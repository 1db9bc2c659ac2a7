//! Notices: what they say, in which words, and their way through the outbox.

pub mod content;
pub mod delivery;
pub mod exchange;
pub mod message;
pub mod plain_reader;
pub mod stage;
