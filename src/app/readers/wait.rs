//! Waits for watches to end, and takes their notices in place of a wake.

use std::os::fd::AsFd;
use std::time::Duration;

use crate::agents::identify::caller::Caller;
use crate::app::context::Context;
use crate::app::error::Result;
use crate::app::lifecycle::sweep::{self, Mode};
use crate::app::outbox::claim::{self, Claim};
use crate::domain::name::Name;
use crate::domain::notice::delivery::Notice;
use crate::domain::notice::stage::{Outcome, Stage};
use crate::domain::state::State;
use crate::domain::time::{AwakeTime, DAY};
use crate::domain::watch::Watch;
use crate::sys::os::clock;
use crate::sys::os::signals::Signals;
use crate::sys::state::bell::{self, Listener};
use crate::sys::state::lock::LockGuard;

/// A process that is killed rings no bell, so the watches' units are looked at this often.
const HEALTH_INTERVAL: Duration = Duration::from_secs(5);

pub struct WaitRequest {
    pub names: Vec<Name>,
    /// Whether one ending is enough.
    pub any: bool,
    pub timeout: Option<Duration>,
    /// The reservation that the arming of the only watch has made.
    pub reservation: Option<LockGuard>,
}

pub enum Waited {
    Ended(Vec<Ended>),
    TimedOut,
    /// A signal has come.
    Interrupted,
}

pub struct Ended {
    pub watch: Watch,
    /// Whether this wait has shown a notice of its ending.
    pub was_shown: bool,
}

struct Awaited {
    watch: Watch,
    /// This is `None` if the notices are for another seat or another `wait`.
    reservation: Option<LockGuard>,
    is_over: bool,
    was_shown: bool,
}

/// Gives each notice to `show` as it comes. One that cannot be shown goes to its seat after all.
pub fn wait(
    ctx: &Context,
    caller: &Caller,
    mut request: WaitRequest,
    termination: &Signals,
    show: &mut dyn FnMut(&[Notice]) -> std::io::Result<()>,
) -> Result<Waited> {
    let mut awaited = Vec::new();
    for name in &request.names {
        let watch = ctx.watch_named(name)?;
        let reservation = match request.reservation.take() {
            // A seat that armed a watch for itself must still be woken when another seat waits for it too.
            None if !(caller.place.has_seat() && caller.stopper().takes_from(&watch.address)) => {
                claim::reserve(ctx, name)?
            }
            made => made,
        };
        awaited.push(Awaited {
            watch,
            reservation,
            is_over: false,
            was_shown: false,
        });
    }
    let result = wait_for(ctx, awaited, &request, termination, show);
    // The reservations have gone, so whoever held a notice back may now hand it over.
    bell::ring(&ctx.paths);
    result
}

fn wait_for(
    ctx: &Context,
    mut awaited: Vec<Awaited>,
    request: &WaitRequest,
    termination: &Signals,
    show: &mut dyn FnMut(&[Notice]) -> std::io::Result<()>,
) -> Result<Waited> {
    let deadline = request.timeout.map(|timeout| clock::awake() + timeout);
    let mut bell = Listener::new(&ctx.paths);
    let mut next_health_check = AwakeTime::default();
    while !termination.has_come() {
        if clock::awake() >= next_health_check {
            report_stale(ctx, &awaited)?;
            next_health_check = clock::awake() + HEALTH_INTERVAL;
        }
        for one in awaited.iter_mut().filter(|one| !one.is_over) {
            one.look(ctx, show)?;
        }
        let over = awaited.iter().filter(|one| one.is_over).count();
        if over == awaited.len() || (request.any && over > 0) {
            awaited.retain(|one| one.is_over);
            return Ok(Waited::Ended(awaited.into_iter().map(Into::into).collect()));
        }
        let time_left = deadline.map_or(DAY, |deadline| clock::awake().until(deadline));
        if time_left.is_zero() {
            return Ok(Waited::TimedOut);
        }
        bell.wait(&[termination.as_fd()], time_left.min(HEALTH_INTERVAL));
    }
    Ok(Waited::Interrupted)
}

fn report_stale(ctx: &Context, awaited: &[Awaited]) -> Result<()> {
    for one in awaited.iter().filter(|one| !one.is_over) {
        // A scheduler that does not answer just now says nothing about the watch.
        if sweep::inspect(ctx, one.watch.clone()).is_ok_and(|watch| watch.state == State::Stale) {
            sweep::sweep(ctx, Mode::Mend)?;
            break;
        }
    }
    Ok(())
}

impl Awaited {
    fn look(
        &mut self,
        ctx: &Context,
        show: &mut dyn FnMut(&[Notice]) -> std::io::Result<()>,
    ) -> Result<()> {
        // The record is read before the notices, so that an ending's notice is among them.
        self.reread(ctx)?;
        self.is_over = self.watch.state != State::Armed;
        if self.reservation.is_none() {
            return Ok(());
        }
        claim::mark_abandoned_unknown(ctx)?;
        let mut notices = ctx.store.notices_of(&self.watch.name)?;
        notices.retain(|notice| notice.watch_id == self.watch.id && notice.stage.is_unread());
        // Waiting matches may still join the notice of the ending.
        notices.retain(|notice| self.is_over || notice.stage != Stage::Waiting);
        let claim = Claim::take_reserved(ctx, &notices, <[Notice]>::len)?;
        if claim.is_empty() {
            return Ok(());
        }
        if let Err(error) = show(&claim.notices) {
            claim.put_back(ctx)?;
            return Err(error.into());
        }
        claim.finish(ctx, &Outcome::Fetched { by: "`wait`" })?;
        // The ending may have come between the two readings.
        self.reread(ctx)?;
        self.was_shown |= self.watch.state != State::Armed;
        Ok(())
    }

    fn reread(&mut self, ctx: &Context) -> Result<()> {
        match ctx.store.watch_named(&self.watch.name)? {
            // `rearm` gives a watch a new id, so it is known by what it watches.
            Some(watch) if watch.spec.source.has_subject_of(&self.watch.spec.source) => {
                self.watch = watch
            }
            _ if self.watch.state.has_ended() => {}
            _ => self.watch.state = State::Stopped,
        }
        Ok(())
    }
}

impl From<Awaited> for Ended {
    fn from(awaited: Awaited) -> Self {
        Self {
            watch: awaited.watch,
            was_shown: awaited.was_shown,
        }
    }
}
