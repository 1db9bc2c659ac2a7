//! How notices get out of the outbox, each at most once.
//!
//! Whoever hands a notice over claims it first: a courier, a hook or `inbox`. The claim is on disk
//! before anything is sent. If its process dies, the notice becomes unknown and is never sent again.

use std::time::Duration;

use super::{couriers, post};
use crate::app::context::Context;
use crate::app::error::Result;
use crate::domain::ending::{Ending, State};
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::steps::courier::TURN_START_TIMEOUT;
use crate::domain::watch::Watch;
use crate::store::Transaction;
use crate::sys::os::clock;
use crate::sys::os::process::{self, Process};
use crate::sys::state::bell;
use crate::sys::state::lock::Lock;

/// No hand-over takes this long. Its process has failed to record the outcome, or is stuck, and the
/// seat's other notices must not wait until it ends.
const CLAIM_TIMEOUT: Duration = Duration::from_mins(5);

/// Notices that only this process may hand over.
#[must_use = "a claim must be finished or put back"]
pub struct Claim {
    /// The notices as they were just before the claim.
    pub notices: Vec<Notice>,
}

impl Claim {
    /// Claims the notices that nobody has taken since they were read, and that no `wait` is to take.
    ///
    /// `count` says how many of those the caller can carry. It runs inside the transaction.
    pub fn take(
        ctx: &Context,
        read: &[Notice],
        count: impl FnOnce(&[Notice]) -> usize,
    ) -> Result<Self> {
        let mut free = read.to_vec();
        free.retain(|notice| !is_reserved(ctx, notice));
        Self::take_reserved(ctx, &free, count)
    }

    /// Like [`Self::take`], for the `wait` that has reserved the notices.
    pub fn take_reserved(
        ctx: &Context,
        read: &[Notice],
        count: impl FnOnce(&[Notice]) -> usize,
    ) -> Result<Self> {
        if read.is_empty() {
            return Ok(Self {
                notices: Vec::new(),
            });
        }
        ctx.store.write_durably(|tx| {
            let mut notices = still_unchanged(tx, read)?;
            // One that has moved to another seat belongs to that seat's courier.
            notices.retain(|notice| read.iter().any(|earlier| earlier.address == notice.address));
            for notice in &mut notices {
                notice.note_age(clock::wall());
            }
            if !notices.is_empty() {
                notices.truncate(count(&notices));
            }
            for notice in &notices {
                tx.save_notice(&as_claimed(notice))?;
            }
            Ok(Self { notices })
        })
    }

    pub fn is_empty(&self) -> bool {
        self.notices.is_empty()
    }

    /// Records what came of handing the notices over, and returns them as they are now.
    pub fn finish(&self, ctx: &Context, outcome: &Outcome) -> Result<Vec<Notice>> {
        let claimed: Vec<Notice> = self.notices.iter().map(as_claimed).collect();
        record_outcome(ctx, &claimed, outcome)
    }

    /// Makes the notices unread again, because they could not be shown.
    pub fn put_back(&self, ctx: &Context) -> Result<()> {
        ctx.store.write(|tx| -> Result<()> {
            for before in &self.notices {
                let Some(mut notice) = tx.notice(before.id)? else {
                    continue;
                };
                // An overdue claim has been given up, and somebody may have read the notice since.
                if notice.delivery.claimed_by != Some(Process::own().id) {
                    continue;
                }
                notice.stage = if notice.delivery.retracted {
                    Stage::Retracted
                } else {
                    before.stage
                };
                notice.delivery.claimed_by = None;
                notice.delivery.claimed_at = None;
                // An agent may show a prompt to its hook, and refuse it afterwards.
                notice.delivery.received = before.delivery.received;
                tx.save_notice(&notice)?;
            }
            Ok(())
        })?;
        bell::ring(&ctx.paths);
        couriers::start_missing(ctx, &self.notices);
        Ok(())
    }

    /// Puts back notices that the agent has refused, and says so in their logs.
    pub fn put_back_refused(&self, ctx: &Context, reason: &str) -> Result<()> {
        let line = format!("the agent refused it from its hook ({reason}), so it is tried again");
        let logged = ctx.store.write(|tx| -> Result<()> {
            for notice in &self.notices {
                tx.log(&notice.watch, clock::wall(), &line)?;
            }
            Ok(())
        });
        self.put_back(ctx)?;
        logged
    }
}

/// Gives an outcome to the notices that are still at the stage at which they were read.
pub fn record_outcome(ctx: &Context, read: &[Notice], outcome: &Outcome) -> Result<Vec<Notice>> {
    if read.is_empty() {
        return Ok(Vec::new());
    }
    let saw_agent = read.iter().any(|notice| notice.delivery.saw_agent);
    let finished = ctx.store.write(|tx| -> Result<Vec<Notice>> {
        let mut notices = still_unchanged(tx, read)?;
        for notice in &mut notices {
            notice.delivery.saw_agent |= saw_agent;
            if *outcome == Outcome::TakenByWaiter && !notice.delivery.received {
                notice.delivery.turn_shows_at = clock::wall() + TURN_START_TIMEOUT;
            }
            // What becomes of a note for the seat that a watch has left means nothing for the watch.
            let watch = tx
                .watch(notice.watch_id)?
                .filter(|watch| watch.address.seat.key() == notice.address.seat.key());
            if let Some(watch) = watch
                .as_ref()
                .filter(|watch| outcome.is_failed_attempt() && watch.state != State::DeliveryFailed)
            {
                notice.delivery.ended_as = Some(watch.state).filter(|state| state.has_ended());
            }
            post::save_outcome(tx, notice, outcome)?;
            if let Some(watch) = watch {
                update_watch(ctx, tx, watch, notice, outcome)?;
            }
        }
        Ok(notices)
    })?;
    bell::ring(&ctx.paths);
    Ok(finished)
}

/// Gives up on the notices whose claimant has died or is stuck. They may have arrived.
pub fn mark_abandoned_unknown(ctx: &Context) -> Result<()> {
    let is_lost = |notice: &Notice| ctx.sees_processes_of(&notice.address) && is_abandoned(notice);
    if !ctx.store.claimed_notices()?.iter().any(is_lost) {
        return Ok(());
    }
    // They are read again, because a claimant may have put its notice back just before it ended,
    // and another process may have claimed it since.
    let mut abandoned = ctx.store.claimed_notices()?;
    abandoned.retain(is_lost);
    let outcome = Outcome::Unknown("the process that was handing it over died or is stuck".into());
    record_outcome(ctx, &abandoned, &outcome)?;
    Ok(())
}

pub fn is_reserved(ctx: &Context, notice: &Notice) -> bool {
    Lock::of_wait(&ctx.paths, &notice.watch).is_held()
}

pub fn is_abandoned(notice: &Notice) -> bool {
    let delivery = &notice.delivery;
    let is_overdue = delivery
        .claimed_at
        .is_some_and(|at| clock::wall().since(at) > CLAIM_TIMEOUT);
    notice.stage == Stage::Dispatching
        && (is_overdue || !delivery.claimed_by.is_some_and(process::is_alive))
}

fn as_claimed(notice: &Notice) -> Notice {
    let mut claimed = notice.clone();
    claimed.stage = Stage::Dispatching;
    claimed.delivery.claimed_by = Some(Process::own().id);
    claimed.delivery.claimed_at = Some(clock::wall());
    claimed
}

/// Reads the notices again, and keeps those whose stage is the same.
fn still_unchanged(tx: &Transaction, read: &[Notice]) -> Result<Vec<Notice>> {
    let mut unchanged = Vec::new();
    for earlier in read {
        if let Some(notice) = tx.notice(earlier.id)?
            && notice.stage == earlier.stage
        {
            unchanged.push(notice);
        }
    }
    Ok(unchanged)
}

/// Does what a notice's outcome means for its watch: retires it, or starts its cooldown.
fn update_watch(
    ctx: &Context,
    tx: &Transaction,
    mut watch: Watch,
    notice: &Notice,
    outcome: &Outcome,
) -> Result<()> {
    let has_used_all_attempts = outcome.is_failed_attempt() && notice.stage == Stage::Left;
    if has_used_all_attempts {
        return retire(ctx, tx, watch, notice);
    }
    // Matches that a reader has fetched were no wake, so they start no cooldown.
    let were_fetched_matches =
        matches!(outcome, Outcome::Fetched { .. }) && watch.spec.lines().is_some();
    // An error just after a job has become ready must not wait for a cooldown.
    let is_news_of_job = watch.spec.job().is_some() && notice.content.matches == 0;
    if notice.stage == Stage::Pending || were_fetched_matches || is_news_of_job {
        return Ok(());
    }
    let has_come_late = notice.stage == Stage::Delivered && notice.delivery.age.is_some();
    if watch.state == State::DeliveryFailed && has_come_late {
        watch.state = notice.delivery.ended_as.unwrap_or(watch.state);
    }
    watch.progress.woke_at = Some(clock::wall());
    Ok(tx.save_watch(&watch)?)
}

/// Ends a watch whose notice has failed for the last time.
fn retire(ctx: &Context, tx: &Transaction, mut watch: Watch, failed: &Notice) -> Result<()> {
    // A job outlives its seat, and its state says how it ended.
    if watch.spec.job().is_some() {
        return Ok(());
    }
    let is_owed = failed.delivery.owed;
    // An owed note tells its seat to resume a stale watch, which must then still be possible.
    if watch.state == State::DeliveryFailed
        || (is_owed && matches!(watch.state, State::Stale | State::Stopped))
    {
        return Ok(());
    }
    let mut ending = Ending::silent(State::DeliveryFailed, "the watch is retired");
    if is_owed && watch.state == State::Armed {
        ending.notice = Some(watch.retirement_notice());
    }
    post::end_watch(ctx, tx, &mut watch, ending)?;
    Ok(())
}
