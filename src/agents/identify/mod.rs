//! Which agent calls us, or runs in a pane, and in which conversation.

pub mod caller;
pub mod daemon;
pub mod holder;
pub mod mcp;
pub mod names;
pub mod occupant;
pub mod process;
pub mod relay;
pub mod sandbox;
pub mod service;
pub mod sighting;
pub mod snapshot;
pub mod subagent;
pub mod transcript;
