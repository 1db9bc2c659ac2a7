mod app;
mod cli;
mod domain;
mod store;
mod sys;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| cli::fail(&error))
}
