//! What a profile cannot say about Claude Code: when its waiting hook may wake it.

use std::fs;
use std::path::PathBuf;

use super::agents::Agent;
use super::paths::Paths;
use super::process::Process;
use crate::domain::time::{Millis, SECOND};

/// Claude Code keeps the waiter through its next turn, in which a notice can still be retracted.
pub fn is_idle(agent: &Agent) -> bool {
    let status = agent.status().and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok());
    !status.is_some_and(|status| matches!(status["status"].as_str(), Some("busy" | "waiting")))
}

/// How many wakes in a row came just after the turn before.
///
/// Claude Code takes more than eight within two seconds of their hook's start for a loop, and then starts
/// no turn until a person types. So before that, one wake waits.
pub struct Streak(PathBuf);

impl Streak {
    const PREFIX: &str = "quick-wakes-";
    const LONGEST: u32 = 6;
    const QUICK: Millis = 3 * SECOND;

    pub fn of(paths: &Paths, agent: &Agent) -> Option<Self> {
        let file = format!("{}{}", Self::PREFIX, agent.process.id.pid);
        (agent.profile.name == "claude").then(|| Self(paths.run().join(file)))
    }

    fn length(&self) -> u32 {
        fs::read_to_string(&self.0).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub fn allows(&self, idle_for: Millis) -> bool {
        idle_for >= Self::QUICK || self.length() < Self::LONGEST
    }

    /// A typed prompt ends it. A hook's wake comes as a task's notification.
    pub fn see(&self, prompt: Option<&str>) {
        if prompt.is_some_and(|prompt| !prompt.contains("<task-notification>")) {
            let _ = fs::remove_file(&self.0);
        }
    }

    pub fn count(&self, idle_for: Millis) {
        let _ = match idle_for < Self::QUICK {
            true => fs::write(&self.0, (self.length() + 1).to_string()),
            false => fs::remove_file(&self.0),
        };
        // An agent that quits with no waiter leaves its file.
        for entry in self.0.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| name.strip_prefix(Self::PREFIX)?.parse().ok());
            if pid.is_some_and(|pid| Process::read(pid).is_none()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
