use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::arming::SeatArgs;
use super::{BUS_UNREACHABLE, output};
use crate::app::doctor::{self, Level};

/// Check all that a wake depends on, and what a seat's pane is taken for
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch doctor --session work")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    seat: SeatArgs,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let findings = doctor::examine(self.seat.session.as_deref(), self.seat.socket.as_deref())?;
        let rows =
            findings.iter().map(|finding| [finding.level.to_string(), finding.check.clone(), finding.detail.clone()]);
        if self.json { output::json(&findings) } else { output::table(None, rows) }?;
        let problems: Vec<_> = findings.iter().filter(|finding| finding.level == Level::Problem).collect();
        let is_bus = problems.iter().any(|problem| problem.check == "bus");
        Ok(if is_bus { BUS_UNREACHABLE } else { u8::from(!problems.is_empty()) }.into())
    }
}
