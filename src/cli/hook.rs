use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde::Deserialize;

use crate::app::hook::{self, Input};
use crate::app::{Context, waiter};
use crate::domain::time::{Millis, SECOND};
use crate::sys::paths::Paths;
use crate::sys::{clock, wait};

/// A turn waits for the hook, so it gives up rather than wait for a store that is locked.
const PATIENCE: Millis = 3 * SECOND;
/// What makes Claude Code wake with the hook's stderr.
const REWAKE: u8 = 2;

/// What an agent's hooks run: reads the hook's JSON on stdin, and prints the news for that agent
#[derive(Default, Parser)]
#[command(
    name = "agent-watch hook",
    after_help = "\
Example:
  echo '{\"hook_event_name\":\"UserPromptSubmit\",\"session_id\":\"ID\"}' | agent-watch hook claude"
)]
pub struct Hook {
    /// claude, codex, pi or opencode
    agent: Option<String>,
    /// Wait beside the idle agent until there is a wake for it
    #[arg(long)]
    wait: bool,
}

impl Hook {
    /// The exit code of bad usage would block a prompt.
    pub fn parse_leniently() -> Self {
        Self::try_parse_from(std::env::args_os().skip(1)).unwrap_or_else(|error| {
            if !error.use_stderr() {
                let _ = error.print();
            }
            std::process::exit(0)
        })
    }

    pub fn run(self) -> ExitCode {
        self.try_run().unwrap_or(ExitCode::SUCCESS)
    }

    fn try_run(self) -> Result<ExitCode> {
        if !self.wait {
            std::thread::spawn(|| {
                clock::sleep(PATIENCE);
                std::process::exit(0)
            });
        }
        let (input, paths) = (read_input()?, Paths::find()?);
        if !paths.store().exists() {
            return Ok(ExitCode::SUCCESS);
        }
        let ctx = Context::at(paths)?;
        let starts_turn = matches!(input.hook_event_name.as_deref(), None | Some("UserPromptSubmit"));
        match (self.wait, self.agent.as_deref()) {
            (false, _) if starts_turn => hook::start_turn(&ctx, &input)?,
            (false, _) => {}
            // A run with `claude -p` would wait for the hook, and never be woken.
            (true, Some("claude")) if std::env::var("CLAUDE_CODE_SESSION_ATTENDED").is_ok_and(|value| value == "0") => {
            }
            (true, Some("claude")) => {
                let woke = waiter::wait(&ctx, &input, None, |text| writeln!(io::stderr(), "{text}"))?;
                return Ok(if woke { REWAKE.into() } else { ExitCode::SUCCESS });
            }
            // An extension dismisses its waiter by closing its stdin.
            (true, _) => {
                _ = waiter::wait(&ctx, &input, Some(io::stdin().as_fd()), |text| writeln!(io::stdout(), "{text}"))?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// One JSON value, without waiting for the end of the input.
fn read_input() -> Result<Input> {
    let stdin = io::stdin();
    if stdin.is_terminal() || !wait::for_any([stdin.as_fd()], SECOND) {
        return Ok(Input::default());
    }
    Ok(Input::deserialize(&mut serde_json::Deserializer::from_reader(stdin.lock()))?)
}
