use std::process::ExitCode;

use clap::Args;

use crate::app::lifecycle::poke;
use crate::app::{Context, Result};
use crate::cli::{completion, output};
use crate::domain::name::Name;

/// Run a tick of a condition now, as from a git hook or a webhook
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch poke ci-green")]
pub struct Poke {
    /// The condition watch
    #[arg(add = completion::live_watches())]
    name: Name,
}

impl Poke {
    pub fn run(self, ctx: &Context) -> Result<ExitCode> {
        poke::poke(ctx, &self.name)?;
        output::print_line(format!("poked {}", self.name))?;
        Ok(ExitCode::SUCCESS)
    }
}
