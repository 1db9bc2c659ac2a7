//! The check of `--when-idle` and `--when-blocked`: what the agent in another seat is doing.

use std::fmt;
use std::time::Duration;

use super::finding::{Finding, Verdict};
use crate::domain::seat::Seat;

#[derive(Clone, Debug)]
pub struct PeerCheck {
    pub seat: Seat,
    /// Whether the end of a turn counts, besides a dialog and the agent's exit.
    pub wants_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerState {
    /// It is in a turn, or a notice is about to start one.
    Working,
    Idle,
    AtDialog,
    Gone,
    /// Its screen is not understood, or tmux does not answer.
    Unclear,
}

impl PeerCheck {
    /// How long a state must last before it is believed, if it is one that is waited for.
    pub fn time_to_confirm(&self, state: PeerState) -> Option<Duration> {
        match state {
            // This outlasts the gap between two steps, and the start of a turn by the slowest route.
            PeerState::Idle if self.wants_idle => Some(Duration::from_secs(4)),
            PeerState::AtDialog | PeerState::Gone => Some(Duration::from_secs(1)),
            _ => None,
        }
    }

    /// Tells the state alone. Nothing of the peer's screen may reach another seat.
    pub fn judge(&self, confirmed: PeerState) -> Finding {
        let what = match confirmed {
            PeerState::Working => "is working",
            PeerState::Idle => "is idle: it has ended its turn",
            PeerState::AtDialog => "is blocked: it shows a dialog",
            PeerState::Gone => "has quit",
            PeerState::Unclear => "is in no clear state",
        };
        let text = format!("the agent in {} {what}", self.seat);
        match self.time_to_confirm(confirmed) {
            Some(_) => Finding {
                is_final: confirmed == PeerState::Gone,
                ..Finding::new(Verdict::Met, text)
            },
            None => Finding::new(Verdict::Pending, format!("pending: {text}")),
        }
    }
}

impl fmt::Display for PeerCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.wants_idle { "idle" } else { "blocked" };
        write!(f, "{state} agent in {}", self.seat)
    }
}
