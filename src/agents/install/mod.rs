//! What `setup` changes in an agent's folder.

pub mod hooks_file;
pub mod json_text;
pub mod mcp_setup;
pub mod settings_file;
pub mod setup;
