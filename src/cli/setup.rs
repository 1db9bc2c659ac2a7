use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::output;
use crate::app::setup::{Change, Target};
use crate::sys::paths::Paths;

/// Install the skill and the hooks for an agent
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch setup claude --dry-run")]
pub struct Setup {
    /// The agent
    #[arg(value_parser = PossibleValuesParser::new(Target::ALL.map(Target::word)).try_map(|word| word.parse::<Target>()))]
    agent: Target,
    /// Take out what setup installed, and nothing else
    #[arg(long)]
    remove: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let (agent, changes) = (self.agent, self.agent.plan(&Paths::find()?, self.remove)?);
        for change in &changes {
            let (verb, past) = match change {
                Change { old: None, .. } => ("create", "created"),
                Change { new: None, .. } => ("remove", "removed"),
                _ => ("update", "updated"),
            };
            let done = if self.dry_run { format!("would {verb}") } else { change.apply().map(|()| past.into())? };
            output::line(format!("{done} {}", change.path.display()))?;
        }
        match (changes.is_empty(), self.remove, agent) {
            (true, true, _) => output::line(format!("nothing is installed for {agent}")),
            (true, false, _) => output::line(format!("{agent} is already set up")),
            _ if self.remove || self.dry_run => Ok(()),
            (.., Target::Codex) => output::line(
                "Restart codex, and trust the hook when it asks. Arming a watch needs your approval each time.",
            ),
            _ => output::line(format!("Restart {agent} to load them.")),
        }
    }
}
