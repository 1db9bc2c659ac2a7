//! Asks for a probe that starts after now.

use anyhow::{Result, bail};

use super::tick::set_poked;
use super::{Context, sweep};
use crate::domain::name::Name;
use crate::domain::watch::State;
use crate::sys::clock;
use crate::sys::scheduler::Job;

pub fn run(ctx: &Context, name: &Name) -> Result<()> {
    let watch = sweep::inspect(ctx, ctx.watch_named(name)?)?;
    if watch.spec.condition().is_none() {
        bail!("{name} has no probe to run: it reacts to events by itself");
    }
    match watch.state {
        State::Armed => set_poked(ctx, watch.id, true)?,
        State::Stale => bail!("{name} is stale; run `agent-watch resume`"),
        ended => bail!("{name} has ended ({ended}); arm it again with `agent-watch start`"),
    }
    let scheduler = ctx.scheduler(watch.address.scheduler)?;
    // A kick is lost on a tick that is just ending. One that is still probing sees the flag afterwards.
    for _ in 0..10 {
        let kicked = scheduler.kick(&Job::of(&watch));
        let is_taken =
            || ctx.store.armed_watch(watch.id).is_ok_and(|now| now.is_none_or(|now| !now.progress.probing.poked));
        if clock::within(100, is_taken) {
            break;
        }
        kicked?;
    }
    Ok(())
}
