use std::process::ExitCode;

use clap::{Args, ValueEnum};

use crate::app::lifecycle::meta;
use crate::app::{Context, Result};
use crate::cli::output;

/// Install or remove the meta-watch, a timer that reports stale watches every minute
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch meta install --resume")]
pub struct Meta {
    /// What to do
    action: Action,
    /// With install: also resume the watches that a reboot left stale
    #[arg(long)]
    resume: bool,
}

#[derive(Clone, ValueEnum)]
enum Action {
    Install,
    Remove,
}

impl Meta {
    pub fn run(self, ctx: &mut Context) -> Result<ExitCode> {
        let line = match self.action {
            Action::Install => {
                meta::install(ctx, self.resume)?;
                "installed the meta-watch: agent-watch-meta.timer"
            }
            Action::Remove => {
                let was_installed = meta::remove(ctx)?;
                if was_installed {
                    "removed the meta-watch"
                } else {
                    "the meta-watch is not installed"
                }
            }
        };
        output::print_line(line)?;
        Ok(ExitCode::SUCCESS)
    }
}
