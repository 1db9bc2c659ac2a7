//! One tick of a condition.

use std::os::fd::AsFd;

use anyhow::{Result, bail};

use super::{Context, courier, outbox};
use crate::domain::condition::{Condition, FIRST_PROBE_DELAY, Probe, Step};
use crate::domain::notice::Notice;
use crate::domain::time::SECOND;
use crate::domain::watch::{State, Watch, WatchId};
use crate::sys::lock::Lock;
use crate::sys::scheduler::Job;
use crate::sys::wait::{self, Signals};
use crate::sys::{clock, shell};

/// Held while a tick runs.
pub fn lock(ctx: &Context, id: WatchId) -> Lock {
    Lock::new(&ctx.paths, "tick", id)
}

pub fn run(ctx: &Context, job: &Job) -> Result<()> {
    let retire = || ctx.scheduler(ctx.chosen_scheduler()?)?.retire(job);
    let Some(mut watch) = armed_record(ctx, job)? else { return retire() };
    let _running = lock(ctx, job.id).take()?;
    let terminated = Signals::termination()?;
    let sleep_until = |time| while clock::now() < time && !wait::for_any([terminated.as_fd()], time - clock::now()) {};
    let Some(condition) = watch.spec.condition().cloned() else { bail!("{} has no probe", job.name) };
    let deadline = watch.spec.deadline();
    // The second bound is for a clock that was set back.
    sleep_until((watch.spec.armed_at + FIRST_PROBE_DELAY).min(clock::now() + FIRST_PROBE_DELAY));
    loop {
        let limit = condition.probe_timeout.min(deadline - clock::now());
        let due = limit > 0 && is_due(ctx, &watch, &condition)?;
        let probe = due.then(|| shell::probe(&condition, &watch.address.env, limit, terminated.as_fd())).transpose()?;
        if wait::is_ready(&terminated) {
            return Ok(());
        }
        let cut_by_deadline = |probe: &Probe| probe.rc.is_none() && limit < condition.probe_timeout;
        let probe = probe.filter(|probe| !cut_by_deadline(probe));
        let Some((recorded, notice)) = ctx.store.write(|| record(ctx, job, &condition, probe.as_ref()))? else {
            return retire();
        };
        watch = recorded;
        if watch.state != State::Armed || notice.is_some() {
            courier::announce_or_carry(ctx, notice.as_ref())?;
        }
        if watch.state != State::Armed {
            return retire();
        }
        // A timer's event that falls inside a tick is lost.
        if deadline - clock::now() < SECOND {
            sleep_until(deadline);
        } else if !watch.progress.probing.poked {
            return Ok(());
        }
    }
}

/// The first tick can come before the record does, so its absence counts only once the name is free.
fn armed_record(ctx: &Context, job: &Job) -> Result<Option<Watch>> {
    let watch = ctx.store.armed_watch(job.id)?;
    if watch.is_some() || ctx.store.is_stand_in() {
        return Ok(watch);
    }
    let _arming_is_over = ctx.name_lock(&job.name).take()?;
    ctx.store.armed_watch(job.id)
}

pub fn has_notice_under_way(ctx: &Context, watch: &Watch) -> Result<bool> {
    let notices = ctx.store.notices_of(&watch.name)?;
    Ok(notices.iter().any(|notice| notice.watch_id == watch.id && notice.stage.is_under_way()))
}

fn is_due(ctx: &Context, watch: &Watch, condition: &Condition) -> Result<bool> {
    let poked = watch.progress.probing.poked;
    if poked {
        set_poked(ctx, watch.id, false)?;
    }
    if !condition.repeat {
        return Ok(true);
    }
    if has_notice_under_way(ctx, watch)? {
        courier::summon_all(ctx, &outbox::open_notices(ctx)?);
        return Ok(false);
    }
    let woke_at = ctx.store.watch(watch.id)?.and_then(|watch| watch.progress.woke_at);
    Ok(poked || woke_at.is_none_or(|woke_at| clock::now() - woke_at > condition.interval - SECOND))
}

fn record(
    ctx: &Context,
    job: &Job,
    condition: &Condition,
    probe: Option<&Probe>,
) -> Result<Option<(Watch, Option<Notice>)>> {
    let Some(mut watch) = ctx.store.armed_watch(job.id)? else { return Ok(None) };
    watch.progress.seen = clock::uptime();
    let step = match probe {
        Some(probe) => Some(condition.step(&watch.spec, &mut watch.progress, probe)),
        None => (clock::now() >= watch.spec.deadline()).then(|| Step::End(watch.spec.timed_out())),
    };
    ctx.store.save_progress(&watch)?;
    let notice = match step {
        None => None,
        Some(Step::Wait(why)) => ctx.log(&watch.name, &why).map(|()| None)?,
        Some(Step::Tell(content)) => Some(outbox::post(ctx, &watch, content)?),
        Some(Step::End(ending)) => outbox::end(ctx, &mut watch, ending)?,
    };
    Ok(Some((watch, notice)))
}

pub(super) fn set_poked(ctx: &Context, id: WatchId, poked: bool) -> Result<()> {
    ctx.store.write(|| {
        let Some(mut watch) = ctx.store.armed_watch(id)? else { return Ok(()) };
        watch.progress.probing.poked = poked;
        ctx.store.save_progress(&watch)
    })
}
