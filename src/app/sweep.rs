//! Compares the store with what is really running.

use anyhow::Result;

use super::{Context, courier, outbox, tick};
use crate::domain::notice::Notice;
use crate::domain::watch::{SchedulerKind, State, Watch};
use crate::sys::clock;
use crate::sys::scheduler::{Job, Scheduler};

pub struct Survey {
    /// Every record, in the state that it is really in.
    pub watches: Vec<Watch>,
    /// Those that are unread or in flight.
    pub notices: Vec<Notice>,
    /// Why some watches are unknown.
    pub trouble: Option<anyhow::Error>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    ReadOnly,
    /// Also tells the seats of stale watches, and does what a process that died has left undone.
    Mend,
}

pub fn survey(ctx: &Context, mode: Mode) -> Result<Survey> {
    // Records first: a watch is scheduled before it is recorded, and ends before its units go.
    let (mut watches, mut trouble) = (ctx.store.watches()?, None);
    for kind in [SchedulerKind::Systemd, SchedulerKind::Embedded] {
        let may_run = |watch: &&mut Watch| {
            watch.address.scheduler == kind && (watch.state == State::Armed || is_just_cancelled(watch))
        };
        let own: Vec<_> = watches.iter_mut().filter(may_run).collect();
        if own.is_empty() {
            continue;
        }
        let listed: Vec<_> = own.iter().map(|watch| &**watch).collect();
        match ctx.scheduler(kind).and_then(|scheduler| Ok((scheduler.running(&listed)?, scheduler))) {
            Ok((running, scheduler)) => {
                for watch in own {
                    review(ctx, watch, running.contains(&watch.id), &*scheduler, mode)?;
                }
            }
            Err(error) => {
                let armed = own.into_iter().filter(|watch| watch.state == State::Armed);
                let unknown = armed.map(|watch| watch.state = State::Unknown).count();
                trouble = trouble.or((unknown > 0).then_some(error));
            }
        }
    }
    let notices = if mode == Mode::Mend { outbox::open_notices(ctx)? } else { ctx.store.open_notices()? };
    if mode == Mode::Mend {
        courier::summon_all(ctx, &notices);
    }
    Ok(Survey { watches, notices, trouble })
}

/// Ended from outside, by a process that may have died before it removed the units.
fn is_just_cancelled(watch: &Watch) -> bool {
    matches!(watch.state, State::Stopped | State::DeliveryFailed) && clock::now() < watch.spec.deadline()
}

fn review(ctx: &Context, watch: &mut Watch, is_running: bool, scheduler: &dyn Scheduler, mode: Mode) -> Result<()> {
    if watch.state != State::Armed {
        if is_running && mode == Mode::Mend && !ctx.name_lock(&watch.name).is_held() {
            scheduler.remove(&Job::of(watch))?;
        }
        return Ok(());
    }
    let Some(cause) = cause(ctx, watch, is_running)? else { return Ok(()) };
    let mut confirm = |tell: bool| -> Result<Option<Notice>> {
        // It may have ended, ticked or been resumed since it was read.
        let seen = watch.progress.seen;
        *watch = ctx.store.watch(watch.id)?.unwrap_or_else(|| Watch { state: State::Stopped, ..watch.clone() });
        if watch.state != State::Armed || watch.progress.seen != seen {
            return Ok(None);
        }
        watch.state = State::Stale;
        tell.then(|| ctx.store.save_watch(watch).and_then(|()| outbox::post(ctx, watch, watch.stale_note(cause))))
            .transpose()
    };
    let note = if mode == Mode::Mend { ctx.store.write(|| confirm(true))? } else { confirm(false)? };
    // If no courier starts now, one is summoned again at the end of every sweep.
    note.inspect(|note| drop(courier::announce(ctx, note)));
    Ok(())
}

fn cause(ctx: &Context, watch: &Watch, is_running: bool) -> Result<Option<&'static str>> {
    if !is_running {
        return Ok(Some(match watch.address.scheduler {
            SchedulerKind::Systemd => "its unit is gone",
            SchedulerKind::Embedded => "its process is gone",
        }));
    }
    let is_overdue = watch.is_overdue(clock::uptime())
        && !tick::lock(ctx, watch.id).is_held()
        && !tick::has_notice_under_way(ctx, watch)?;
    Ok(is_overdue.then_some("no tick has started for three intervals"))
}

/// One watch as it really is. Nothing is written or sent.
pub fn inspect(ctx: &Context, mut watch: Watch) -> Result<Watch> {
    if watch.state == State::Armed {
        let scheduler = ctx.scheduler(watch.address.scheduler)?;
        let is_running = scheduler.running(&[&watch])?.contains(&watch.id);
        review(ctx, &mut watch, is_running, &*scheduler, Mode::ReadOnly)?;
    }
    Ok(watch)
}
