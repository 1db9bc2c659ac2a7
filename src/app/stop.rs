//! Ends watches, and forgets them.

use anyhow::Result;

use super::{Context, outbox};
use crate::domain::name::Name;
use crate::domain::notice::{Notice, Stage};
use crate::domain::time::SECOND;
use crate::domain::watch::{Ending, State, Watch};
use crate::sys::scheduler::Job;
use crate::sys::{bell, clock};

/// Gives the watch as it was, and how many notices were retracted.
pub fn stop(ctx: &Context, name: &Name) -> Result<(Watch, usize)> {
    let _naming = ctx.name_lock(name).take()?;
    let watch = ctx.watch_named(name)?;
    retire(ctx, &watch, "by request").map(|retracted| (watch, retracted))
}

pub fn remove_units(ctx: &Context, watch: &Watch) -> Result<()> {
    ctx.scheduler(watch.address.scheduler)?.remove(&Job::of(watch))
}

/// The caller holds the name's lock.
pub(super) fn retire(ctx: &Context, watch: &Watch, why: &str) -> Result<usize> {
    if !watch.state.has_ended() {
        // Without its scheduler the command is refused, and so must change nothing.
        ctx.scheduler(watch.address.scheduler)?;
    }
    let retracted = ctx.store.write_durably(|| {
        let retracted = retract(ctx, &watch.name)?;
        if let Some(mut watch) = ctx.store.watch(watch.id)? {
            if !watch.state.has_ended() || (retracted > 0 && watch.state != State::Stopped) {
                outbox::end(ctx, &mut watch, Ending::silent(State::Stopped, why))?;
            }
            if retracted > 0 {
                ctx.log(&watch.name, &format!("retracted: {retracted} undelivered"))?;
            }
        }
        Ok(retracted)
    })?;
    bell::ring(&ctx.paths);
    // A watch that had ended has units only if the process that ended it died.
    remove_units(ctx, watch).or_else(|error| if watch.state.has_ended() { Ok(()) } else { Err(error) })?;
    let is_in_flight = |notice: &Notice| notice.stage == Stage::Dispatching;
    clock::within(SECOND, || !ctx.store.notices_of(&watch.name).is_ok_and(|notices| notices.iter().any(is_in_flight)));
    Ok(retracted)
}

fn retract(ctx: &Context, name: &Name) -> Result<usize> {
    let mut count = 0;
    for mut notice in ctx.store.notices_of(name)? {
        match notice.stage {
            Stage::Pending | Stage::Left => (notice.stage, count) = (Stage::Retracted, count + 1),
            Stage::Dispatching => notice.transit.retracted = true,
            _ => continue,
        }
        ctx.store.save_notice(&notice)?;
    }
    Ok(count)
}

/// Forgets the ended watches that `chosen` picks; with `live_too`, after stopping the others.
pub fn clear(ctx: &Context, chosen: impl Fn(&Watch) -> bool, live_too: bool) -> Result<usize> {
    let watches: Vec<_> = ctx.store.watches()?.into_iter().filter(chosen).collect();
    if watches.is_empty() {
        return Ok(0);
    }
    for watch in watches.iter().filter(|watch| live_too && !watch.state.has_ended()) {
        let _naming = ctx.name_lock(&watch.name).take()?;
        if ctx.store.watch(watch.id)?.is_some() {
            retire(ctx, watch, "by `clear all`")?;
        }
    }
    ctx.store.write(|| {
        let now: Vec<_> = watches.iter().map(|watch| ctx.store.watch(watch.id)).collect::<Result<_>>()?;
        let ended = now.iter().flatten().filter(|watch| watch.state.has_ended());
        ended.map(|watch| ctx.store.forget(watch).map(|()| 1)).sum()
    })
}
