//! Who is told, and what is needed to reach them later.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::watch::SchedulerKind;

/// A process, told apart from any later one with its pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    pub started: u64,
    pub boot: Digest,
}

/// A pane id holds only for one run of its server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PaneId {
    pub server: ProcessId,
    pub id: String,
}

/// A pane as it was when the watch was armed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    pub id: PaneId,
    pub session_id: String,
    /// The process that tmux started in it; a dead pane has none.
    pub root: Option<ProcessId>,
    pub had_agent: bool,
    /// Its own job was in the foreground, and was neither a shell nor an agent.
    pub had_plain_job: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TmuxSeat {
    pub socket: Option<PathBuf>,
    /// A session name, `session:window.pane` or a pane id: what an external sender is given.
    pub target: String,
    pub session: String,
    /// Missing only with an external sender, which may have its own way to the session.
    pub pane: Option<Pane>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    /// The name of the agent's profile.
    pub agent: String,
    pub id: String,
    pub process: Option<ProcessId>,
}

/// A pane, a conversation, both, or neither: the shared seat `inbox`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub tmux: Option<TmuxSeat>,
    pub conversation: Option<Conversation>,
}

impl Seat {
    pub fn pane(&self) -> Option<&Pane> {
        self.tmux.as_ref()?.pane.as_ref()
    }

    pub fn is_shared_inbox(&self) -> bool {
        self.tmux.is_none() && self.conversation.is_none()
    }

    /// The same for all who share a courier. It holds no user text, so it can name a unit.
    pub fn key(&self) -> String {
        let identity = match (self.pane(), &self.tmux, &self.conversation) {
            (Some(Pane { id: PaneId { server, id }, .. }), ..) => {
                format!("pane {} {} {} {id}", server.boot, server.pid, server.started)
            }
            (_, Some(tmux), _) => format!("session {}", tmux.target),
            (.., Some(conversation)) => format!("conversation {}", conversation.id),
            _ => return "inbox".into(),
        };
        Digest::of(identity).to_string()
    }
}

impl std::fmt::Display for Seat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let label = match (self.pane(), &self.tmux, &self.conversation) {
            (Some(pane), Some(tmux), _) => format!("{}:{}", tmux.session, pane.id.id),
            (_, Some(tmux), _) => tmux.target.clone(),
            (.., Some(conversation)) => format!("{}:{}", conversation.agent, conversation.id),
            _ => "inbox".into(),
        };
        f.pad(&super::text::one_line(&label))
    }
}

/// Where a command was called from.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub pane: Option<PaneId>,
    pub conversation: Option<Conversation>,
    /// The agent that runs the command, even if its conversation is not known.
    pub agent: Option<ProcessId>,
}

impl Caller {
    pub fn has_seat(&self) -> bool {
        self.pane.is_some() || self.conversation.is_some()
    }

    pub fn is_in_pane_of(&self, seat: &Seat) -> bool {
        seat.pane().is_some_and(|pane| Some(&pane.id) == self.pane.as_ref())
    }

    pub fn is_in_conversation_of(&self, seat: &Seat) -> bool {
        matches!((&self.conversation, &seat.conversation), (Some(a), Some(b)) if a.id == b.id)
    }

    pub fn sits_at(&self, seat: &Seat) -> bool {
        self.is_in_pane_of(seat) || self.is_in_conversation_of(seat) || (!self.has_seat() && seat.is_shared_inbox())
    }
}

/// The variables of the arming caller that a probe gets. None of them is a credential.
pub const CRON_VARIABLES: [&str; 6] = ["HOME", "USER", "LOGNAME", "LANG", "XDG_RUNTIME_DIR", "PATH"];

pub type Environment = BTreeMap<String, String>;

/// All that delivery needs. A notice has its own copy, so it outlives its watch's record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub seat: Seat,
    /// The external sender, or none for the built-in one.
    pub sender: Option<PathBuf>,
    pub scheduler: SchedulerKind,
    /// The caller's cron variables, and those that lead to its tmux, its agent and its desktop.
    pub env: Environment,
}
