//! The route that wakes a conversation with a command of its agent's.

use std::process::Command;

use crate::agents::identify::snapshot::PaneSnapshot;
use crate::agents::profile::rules::PromptState;
use crate::agents::profile::{Profile, Queue};
use crate::domain::seat::{Conversation, Environment};
use crate::sys::os::process;

/// The queue of one conversation.
#[derive(Clone, Copy, Debug)]
pub struct QueueRoute<'a> {
    pub profile: &'a Profile,
    pub queue: &'a Queue,
    pub conversation: &'a Conversation,
}

impl QueueRoute<'_> {
    /// Whether anyone still has the conversation open. The queue would start a turn even if not.
    pub fn is_open(&self, env: &Environment) -> bool {
        if let Some(agent) = self.conversation.process {
            return process::is_alive(agent);
        }
        let file = self
            .queue
            .open_file
            .replace("{conversation}", &self.conversation.id);
        let folder = self
            .profile
            .folder(|name| env.get(name).map(String::as_str));
        folder.is_some_and(|folder| folder.join(file).exists())
    }

    /// Whether the queue can wake an agent whose draft or side conversation keeps us from typing.
    ///
    /// At an empty prompt, typing is the surer route.
    pub fn gets_past_draft(&self, snapshot: &PaneSnapshot) -> bool {
        let is_same_agent = snapshot
            .occupant
            .agent()
            .is_some_and(|agent| agent.name() == self.profile.name);
        let is_paused = self
            .queue
            .not_while_showing
            .as_ref()
            .is_some_and(|words| snapshot.capture.contains(words));
        let is_prompt_taken = matches!(
            snapshot.prompt,
            Some(PromptState::Draft | PromptState::Aside)
        );
        is_same_agent && is_prompt_taken && !is_paused
    }

    pub fn command(&self, text: &str) -> Command {
        let mut words = self.queue.command.iter().map(|word| match word.as_str() {
            "{conversation}" => self.conversation.id.as_str(),
            "{text}" => text,
            other => other,
        });
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        command
    }

    /// The first words of the command, for the log.
    pub fn name(&self) -> String {
        let words = &self.queue.command;
        words[..words.len().min(2)].join(" ")
    }
}
