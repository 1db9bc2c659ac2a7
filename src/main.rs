//! agent-watch wakes a coding agent, or a person, when a condition is met or a line appears.
//!
//! Each of these layers imports only the ones below it.
//! docs/development/architecture.md is the map.

mod cli;

mod mcp;

mod roles;

mod app;

mod agents;
mod store;

mod sys;

mod domain;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::main()
}
