//! Names the one waiter of an agent. Each turn starts a new one, which takes the place of the last.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::paths::Paths;
use super::process::{self, Process};
use crate::domain::digest::Digest;
use crate::domain::seat::{Conversation, ProcessId};

pub struct Post(PathBuf);

impl Post {
    pub fn of(paths: &Paths, conversation: &Conversation) -> Self {
        let key = conversation
            .process
            .map_or_else(|| Digest::of(&conversation.id).to_string(), |agent| agent.pid.to_string());
        Self(paths.run().join(format!("waiter-{key}")))
    }

    fn holder(&self) -> Option<ProcessId> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    pub fn has_waiter(&self) -> bool {
        self.holder().is_some_and(process::is_alive)
    }

    pub fn is_own(&self) -> bool {
        self.holder() == Some(Process::own().id)
    }

    pub fn take_over(&self) -> Result<()> {
        Ok(fs::write(&self.0, serde_json::to_vec(&Process::own().id)?)?)
    }

    pub fn leave(&self) {
        if self.is_own() {
            let _ = fs::remove_file(&self.0);
        }
    }
}
