//! A notice's way through the outbox.

use serde::{Deserialize, Serialize};

use super::harvest::SAMPLE_LINES;
use super::name::Name;
use super::seat::{Address, ProcessId};
use super::time::{Millis, SECOND};
use super::watch::{Watch, WatchId};
use super::word_enum;

/// How long a wake without keystrokes gets to start its turn, unless the receipt comes first.
pub const TURN_START: Millis = 3 * SECOND;
const MAX_ATTEMPTS: u32 = 3;
const NO_RECEIPT: &str = "this is no receipt";

word_enum!(Class {
    Actionable = "actionable",
    Reaction = "reaction",
    Human = "human",
    Digest = "digest",
    TerminalLog = "terminal-log",
});

word_enum!(Stage {
    /// Matches that wake nobody, or not yet.
    Waiting = "waiting",
    /// For the courier to hand over.
    Pending = "pending",
    /// Claimed. If its owner dies now, nobody can know whether it arrived.
    Dispatching = "dispatching",
    Delivered = "delivered",
    /// It could not be handed over, and stays in the inbox.
    Left = "left",
    /// It may have arrived. It stays in the inbox, and is never sent again.
    Unknown = "unknown",
    Retracted = "retracted",
});

impl Stage {
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Waiting | Self::Pending | Self::Left | Self::Unknown)
    }

    /// Whether a courier has it or will take it.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Pending | Self::Dispatching)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub class: Class,
    /// The seat's own words, or ours.
    pub text: String,
    /// Text from a probe or a watched source, which is never trusted.
    pub output: Vec<String>,
    /// How many matched lines it stands for; `output` has the first of them.
    pub matches: u64,
}

impl Content {
    pub fn new(class: Class, text: impl Into<String>) -> Self {
        Self { class, text: text.into(), output: Vec::new(), matches: 0 }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::new(Class::TerminalLog, text)
    }

    /// Adds the matches of a later notice.
    pub fn absorb(&mut self, later: &Self) {
        if later.matches > 0 {
            self.matches += later.matches;
            self.output.extend(later.output.iter().take(SAMPLE_LINES.saturating_sub(self.output.len())).cloned());
        }
    }
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub id: i64,
    pub watch_id: WatchId,
    pub watch: Name,
    pub stage: Stage,
    pub address: Address,
    pub content: Content,
    pub transit: Transit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Transit {
    pub since: Millis,
    pub attempts: u32,
    /// Why it is held, or why it is in the inbox.
    pub reason: Option<String>,
    pub owner: Option<ProcessId>,
    /// Its watch was stopped while it was claimed, so it must not go back to pending.
    pub retracted: bool,
    pub received: bool,
    /// An agent was in the pane while it was held.
    pub saw_agent: bool,
    /// Until then, the turn that it starts may not show on the agent's screen.
    pub unseen_until: Millis,
}

/// What came of a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A sender's exit 0 or 2. With `keep` it stays in the inbox as well.
    Sent {
        rc: i32,
        detail: String,
        keep: bool,
    },
    /// A hook or `inbox` printed it.
    Taken {
        route: &'static str,
        wakes: bool,
    },
    /// Nothing was sent, and it can go later.
    Held(String),
    /// Nothing was sent, and nothing will be.
    Left(String),
    Failed {
        rc: i32,
        detail: String,
    },
    Unknown(String),
}

impl Outcome {
    pub fn sent(rc: i32, detail: impl Into<String>) -> Self {
        Self::Sent { rc, detail: detail.into(), keep: false }
    }
}

impl Notice {
    /// It has no id until it is stored.
    pub fn new(watch: &Watch, content: Content, since: Millis) -> Self {
        let (address, transit) = (watch.address.clone(), Transit { since, ..Transit::default() });
        Self { id: 0, watch_id: watch.id, watch: watch.name.clone(), stage: Stage::Waiting, address, content, transit }
    }

    /// Whether a reader loses nothing if the two become one.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let both_match = self.content.matches > 0 && other.content.matches > 0;
        (self.watch_id, self.stage) == (other.watch_id, other.stage) && (both_match || self.content == other.content)
    }

    /// How much it adds to the count of unread matches and notices.
    pub fn weight(&self) -> u64 {
        self.content.matches.max(1)
    }

    pub fn has_failed_for_good(&self) -> bool {
        self.transit.attempts >= MAX_ATTEMPTS
    }

    /// Moves on from a claim. Returns the line for the log, unless it would repeat the last hold.
    pub fn settle(&mut self, outcome: &Outcome) -> Option<String> {
        let (stage, line) = match outcome {
            Outcome::Sent { rc, detail, keep: true } => {
                (Stage::Left, format!("delivered (rc={rc}): {detail}; {NO_RECEIPT}; it also stays in the inbox"))
            }
            Outcome::Sent { rc, detail, .. } => {
                (Stage::Delivered, format!("delivered (rc={rc}): {detail}; {NO_RECEIPT}"))
            }
            Outcome::Taken { route, .. } => (Stage::Delivered, format!("taken by {route}")),
            Outcome::Held(reason) => (Stage::Pending, format!("held: {reason}")),
            Outcome::Left(reason) => (Stage::Left, format!("left in the inbox: {reason}")),
            Outcome::Failed { rc, detail } => self.fail(*rc, detail),
            Outcome::Unknown(reason) if self.transit.received => {
                (Stage::Delivered, format!("{reason}, after the receipt"))
            }
            Outcome::Unknown(reason) => {
                (Stage::Unknown, format!("delivery unknown: {reason}; it is never resent, and stays in the inbox"))
            }
        };
        let withdrawn = self.transit.retracted && matches!(stage, Stage::Pending | Stage::Left);
        self.stage = if withdrawn { Stage::Retracted } else { stage };
        self.transit.owner = None;
        let reason = match outcome {
            Outcome::Held(reason) | Outcome::Left(reason) => reason,
            _ => &line,
        };
        let repeats = self.transit.reason.replace(reason.clone()).as_ref() == Some(reason);
        (!repeats || stage != Stage::Pending).then_some(line)
    }

    fn fail(&mut self, rc: i32, detail: &str) -> (Stage, String) {
        self.transit.attempts += 1;
        if self.has_failed_for_good() {
            let line =
                format!("delivery failed rc={rc} after {MAX_ATTEMPTS} attempts: {detail}; it stays in the inbox");
            return (Stage::Left, line);
        }
        (Stage::Pending, format!("attempt {} failed rc={rc}: {detail}", self.transit.attempts))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::domain::watch::SchedulerKind;

    pub fn notice(content: Content) -> Notice {
        let address = Address {
            seat: Default::default(),
            sender: None,
            scheduler: SchedulerKind::Embedded,
            env: Default::default(),
        };
        let (watch, transit) = ("w".parse().unwrap(), Transit::default());
        Notice { id: 1, watch_id: 1, watch, stage: Stage::Dispatching, address, content, transit }
    }

    #[test]
    fn the_third_failure_is_final() {
        let mut notice = notice(Content::note("x"));
        let failed = Outcome::Failed { rc: 7, detail: "no".into() };
        for stage in [Stage::Pending, Stage::Pending, Stage::Left] {
            assert!(notice.settle(&failed).is_some());
            assert_eq!(notice.stage, stage);
        }
        assert!(notice.transit.reason.unwrap().starts_with("delivery failed rc=7 after 3 attempts"));
    }

    #[test]
    fn a_notice_stopped_in_flight_never_becomes_pending_again() {
        for outcome in [Outcome::Held("busy".into()), Outcome::Failed { rc: 1, detail: String::new() }] {
            let mut notice = notice(Content::note("x"));
            notice.transit.retracted = true;
            notice.settle(&outcome);
            assert_eq!(notice.stage, Stage::Retracted);
        }
    }

    #[test]
    fn a_hold_is_logged_once() {
        let mut notice = notice(Content::note("x"));
        let held = Outcome::Held("busy".into());
        assert_eq!([notice.settle(&held), notice.settle(&held)], [Some("held: busy".into()), None]);
    }
}
