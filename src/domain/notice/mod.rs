//! A notice, and its way through the outbox.

pub mod content;
pub mod exchange;
pub mod message;
pub mod plain_reader;

use std::time::Duration;

use strum::{Display, EnumString};

use self::content::Content;
use super::ending::State;
use super::name::Name;
use super::seat::{Address, ProcessId};
use super::text::without_attachments;
use super::time::{DAY, WallTime};
use super::watch::{Watch, WatchId};

const MAX_ATTEMPTS: u32 = 3;
const KEPT: &str = "it also stays in the inbox";
/// After this long, an owed notice only stays in the inbox.
pub const OWED_FOR: Duration = DAY;
/// A notice that waits for an agent's hook says how old it is, once it is this old.
const LATE_AFTER: Duration = Duration::from_secs(2);

pub type NoticeId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// It holds matches that wake nobody, or not yet.
    Waiting,
    /// The courier is to hand it over.
    Pending,
    /// A process has claimed it. If that process dies now, nobody can know whether it arrived.
    Dispatching,
    Delivered,
    /// It could not be handed over, and stays in the inbox.
    Left,
    /// It may have arrived. It stays in the inbox, and is never sent again.
    Unknown,
    /// `stop` has withdrawn it. Saving it in this stage deletes it.
    Retracted,
}

impl Stage {
    pub fn is_unread(self) -> bool {
        matches!(
            self,
            Self::Waiting | Self::Pending | Self::Left | Self::Unknown
        )
    }

    /// Whether a courier has it or will take it.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Pending | Self::Dispatching)
    }
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub id: NoticeId,
    pub watch_id: WatchId,
    pub watch: Name,
    pub stage: Stage,
    pub address: Address,
    pub content: Content,
    pub delivery: Delivery,
}

/// What has happened to a notice so far.
#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub posted_at: WallTime,
    pub failed_attempts: u32,
    /// Why it is held, or why it is in the inbox.
    pub reason: Option<String>,
    pub claimed_by: Option<ProcessId>,
    pub claimed_at: Option<WallTime>,
    /// Its watch was stopped while it was claimed, so it must not become pending again.
    pub retracted: bool,
    /// The agent's own prompt has carried it.
    pub received: bool,
    /// An agent was in the pane while it was held.
    pub saw_agent: bool,
    /// Until this time, the turn that it starts may not show on the agent's screen.
    pub turn_shows_at: WallTime,
    /// Provably nothing of it was sent, so it may go out when its seat is back.
    pub owed: bool,
    /// While it was owed, a look at all seats has printed it, which the next one does not repeat.
    pub listed: bool,
    /// For a notice that goes out late: how old it was when it was claimed.
    pub age: Option<Duration>,
    /// How its watch had ended before the failed delivery of this notice retired it.
    pub ended_as: Option<State>,
    /// How many earlier notices were dropped unread, to keep the inbox bounded.
    pub dropped: u64,
}

/// What came of an attempt to hand a notice over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was handed over. The code is 0, or 2 if it may not have been submitted.
    Sent { rc: i32, detail: String },
    /// It was handed over, but the agent was not seen to take it. So it also stays in the inbox.
    Unconfirmed(String),
    /// It was printed where an agent used to be, and that agent is still owed it.
    PrintedAndOwed(String),
    /// A reader fetched it, by way of `inbox` or the hook at the start of a turn.
    Fetched { by: &'static str },
    /// The agent's waiting hook took it, and starts a turn with it.
    TakenByWaiter,
    /// Nothing was sent, and it can go later.
    Held(String),
    /// Nothing was sent, and nothing will be.
    Left(String),
    /// Nothing was sent, and it goes out when the seat is back.
    Owed(String),
    /// A program did not send it. It is tried again up to the limit.
    Failed { rc: i32, detail: String },
    /// tmux did not send it. It is tried again up to the limit, and after that it is owed.
    RefusedByTmux(String),
    /// It may have been sent.
    Unknown(String),
}

impl Outcome {
    pub fn sent(rc: i32, detail: impl Into<String>) -> Self {
        Self::Sent {
            rc,
            detail: detail.into(),
        }
    }

    pub fn is_failed_attempt(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::RefusedByTmux(_))
    }
}

impl Notice {
    /// The notice gets its id when it is stored.
    pub fn new(watch: &Watch, mut content: Content, posted_at: WallTime) -> Self {
        if watch.spec.is_confined {
            content.text = without_attachments(&content.text);
        }
        Self {
            id: 0,
            watch_id: watch.id,
            watch: watch.name.clone(),
            stage: Stage::Waiting,
            address: watch.address.clone(),
            content,
            delivery: Delivery {
                posted_at,
                ..Delivery::default()
            },
        }
    }

    pub fn is_owed(&self, now: WallTime) -> bool {
        self.stage == Stage::Left
            && self.delivery.owed
            && now.since(self.delivery.posted_at) <= OWED_FOR
    }

    /// Whether it should have reached a seat, and has not been seen to.
    pub fn is_undelivered(&self) -> bool {
        matches!(self.stage, Stage::Left | Stage::Unknown) && !self.address.seat.is_shared_inbox()
    }

    /// Gives an owed notice to its courier again.
    pub fn make_pending_again(&mut self) {
        self.stage = Stage::Pending;
        self.delivery.failed_attempts = 0;
        self.delivery.reason = None;
        self.delivery.age = Some(Duration::ZERO);
    }

    /// Fixes the age that a late notice tells its reader, so that a receipt finds the same words.
    pub fn note_age(&mut self, now: WallTime) {
        let age = now.since(self.delivery.posted_at);
        if self.delivery.age.is_some() || (self.delivery.owed && age >= LATE_AFTER) {
            self.delivery.age = Some(age);
        }
    }

    /// Why it is held, or why it is in the inbox.
    pub fn reason(&self) -> Option<&str> {
        match self.delivery.reason.as_deref() {
            None if self.stage == Stage::Pending => Some("on its way"),
            reason => reason,
        }
    }

    /// Whether a reader loses nothing if the two notices become one.
    pub fn can_merge_with(&self, other: &Self) -> bool {
        let both_hold_matches = self.content.matches > 0 && other.content.matches > 0;
        self.watch_id == other.watch_id
            && self.stage == other.stage
            && self.delivery.owed == other.delivery.owed
            && !self.delivery.listed
            && (both_hold_matches || self.content == other.content)
    }

    /// Moves the notice to the stage that follows from `outcome`.
    ///
    /// Returns the line for the watch's log, unless that would only repeat the last hold.
    pub fn apply(&mut self, outcome: &Outcome) -> Option<String> {
        if outcome.is_failed_attempt() {
            self.delivery.failed_attempts += 1;
        }
        let (stage, line) = self.stage_and_log_line(outcome);
        let reason = match outcome {
            Outcome::Held(reason) | Outcome::Left(reason) | Outcome::Owed(reason) => reason.clone(),
            _ => line.clone(),
        };
        let repeats_hold =
            stage == Stage::Pending && self.delivery.reason.as_ref() == Some(&reason);

        self.stage = stage;
        if self.delivery.retracted && matches!(stage, Stage::Pending | Stage::Left) {
            self.stage = Stage::Retracted;
        }
        self.delivery.owed = matches!(
            outcome,
            Outcome::Owed(_) | Outcome::PrintedAndOwed(_) | Outcome::RefusedByTmux(_)
        );
        self.delivery.claimed_by = None;
        self.delivery.claimed_at = None;
        self.delivery.reason = Some(reason);
        if repeats_hold { None } else { Some(line) }
    }

    fn stage_and_log_line(&self, outcome: &Outcome) -> (Stage, String) {
        match outcome {
            Outcome::Sent { rc, detail } => (Stage::Delivered, delivered_line(*rc, detail)),
            Outcome::Unconfirmed(detail) if self.delivery.received => {
                (Stage::Delivered, delivered_line(2, detail))
            }
            Outcome::Unconfirmed(detail) => (
                Stage::Unknown,
                format!("{}; {KEPT}", delivered_line(2, detail)),
            ),
            Outcome::PrintedAndOwed(detail) => (
                Stage::Left,
                format!("{}; {KEPT}", delivered_line(0, detail)),
            ),
            Outcome::Fetched { by } => (Stage::Delivered, format!("taken by {by}")),
            Outcome::TakenByWaiter => (
                Stage::Delivered,
                "taken by the agent's waiting hook, to wake it".into(),
            ),
            Outcome::Held(reason) => (Stage::Pending, format!("held: {reason}")),
            Outcome::Left(reason) | Outcome::Owed(reason) => {
                (Stage::Left, format!("left in the inbox: {reason}"))
            }
            Outcome::Failed { rc, detail } => self.after_failed_attempt(*rc, detail),
            Outcome::RefusedByTmux(detail) => self.after_failed_attempt(1, detail),
            Outcome::Unknown(reason) if self.delivery.received => {
                (Stage::Delivered, format!("{reason}, after the receipt"))
            }
            Outcome::Unknown(reason) => (
                Stage::Unknown,
                format!("delivery unknown: {reason}; it is never resent, and stays in the inbox"),
            ),
        }
    }

    fn after_failed_attempt(&self, rc: i32, detail: &str) -> (Stage, String) {
        let attempts = self.delivery.failed_attempts;
        if attempts < MAX_ATTEMPTS {
            return (
                Stage::Pending,
                format!("attempt {attempts} failed rc={rc}: {detail}"),
            );
        }
        let line = format!("delivery failed rc={rc} after {MAX_ATTEMPTS} attempts: {detail}");
        (Stage::Left, format!("{line}; it stays in the inbox"))
    }
}

fn delivered_line(rc: i32, detail: &str) -> String {
    format!("delivered (rc={rc}): {detail}; this is no receipt")
}

/// Counts what is unread. A notice of matches counts once for each match.
pub fn count_unread<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> u64 {
    let unread = notices
        .into_iter()
        .filter(|notice| notice.stage.is_unread());
    unread.map(|notice| notice.content.matches.max(1)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::testing::{after, notice};

    #[test]
    fn the_third_failure_is_final() {
        let mut notice = notice(Content::note("x"));
        let failed = Outcome::Failed {
            rc: 7,
            detail: "no".into(),
        };
        for stage in [Stage::Pending, Stage::Pending, Stage::Left] {
            assert!(notice.apply(&failed).is_some());
            assert_eq!(notice.stage, stage);
        }
        assert!(
            notice
                .delivery
                .reason
                .unwrap()
                .starts_with("delivery failed rc=7 after 3 attempts")
        );
    }

    #[test]
    fn a_notice_stopped_in_flight_never_becomes_pending_again() {
        for outcome in [
            Outcome::Held("busy".into()),
            Outcome::Failed {
                rc: 1,
                detail: String::new(),
            },
        ] {
            let mut notice = notice(Content::note("x"));
            notice.delivery.retracted = true;
            notice.apply(&outcome);
            assert_eq!(notice.stage, Stage::Retracted);
        }
    }

    #[test]
    fn only_a_notice_of_which_nothing_was_sent_is_owed_and_only_for_a_day() {
        let cases = [
            (Outcome::RefusedByTmux("gone".into()), true),
            (Outcome::PrintedAndOwed("printed".into()), true),
            (
                Outcome::Failed {
                    rc: 1,
                    detail: "the sender failed".into(),
                },
                false,
            ),
            (Outcome::Unconfirmed("pasted".into()), false),
            (Outcome::Unknown("killed".into()), false),
        ];
        for (outcome, is_owed) in cases {
            let mut notice = notice(Content::note("x"));
            for _ in 0..MAX_ATTEMPTS {
                notice.apply(&outcome);
            }
            assert_eq!(notice.is_owed(after(DAY).wall), is_owed, "{outcome:?}");
            assert!(!notice.is_owed(after(DAY + LATE_AFTER).wall));
        }
    }

    #[test]
    fn a_hold_is_logged_once() {
        let mut notice = notice(Content::note("x"));
        let held = Outcome::Held("busy".into());
        assert_eq!(
            [notice.apply(&held), notice.apply(&held)],
            [Some("held: busy".into()), None]
        );
    }
}
