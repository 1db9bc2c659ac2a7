use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use crate::app::doctor::diagnosis::{Diagnosis, Level};
use crate::app::doctor::{self, wake};
use crate::app::seats::resolve::SeatRequest;
use crate::app::{Context, Result};
use crate::cli::options::SeatOptions;
use crate::cli::{exit, output};

/// Check all that a wake depends on, and what a seat's pane is taken for
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch doctor --wake --session work")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also send a test notice to the seat, and say which route carried it and how long it took
    #[arg(long)]
    wake: bool,
    /// Also run the `alert` command of the settings, with a test
    #[arg(long)]
    alert: bool,
    #[command(flatten)]
    seat: SeatOptions,
}

impl Doctor {
    pub fn run(self, ctx: &Context) -> Result<ExitCode> {
        let caller = ctx.caller();
        let seat: SeatRequest = self.seat.into();
        // A test that works clears an earlier failure, so it comes first.
        let test_alert = self.alert.then(|| doctor::try_alert(ctx));
        let mut diagnoses = doctor::examine(ctx, &caller, &seat);
        diagnoses.extend(test_alert);
        if self.wake {
            diagnoses.push(wake::try_wake(&caller, seat));
        }
        if self.json {
            output::print_json(&Value::from_iter(diagnoses.iter().map(to_json)))?;
        } else {
            output::print_table(None, diagnoses.iter().map(to_row))?;
        }
        if diagnoses.iter().any(Diagnosis::is_unreachable_bus) {
            return Ok(exit::BUS_UNREACHABLE.into());
        }
        if diagnoses
            .iter()
            .any(|diagnosis| diagnosis.level == Level::Problem)
        {
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn to_json(diagnosis: &Diagnosis) -> Value {
    json!({
        "check": diagnosis.subject,
        "level": diagnosis.level.to_string(),
        "detail": diagnosis.detail,
    })
}

fn to_row(diagnosis: &Diagnosis) -> [String; 3] {
    [
        diagnosis.level.to_string(),
        diagnosis.subject.clone(),
        diagnosis.detail.clone(),
    ]
}
