//! Arms a watch, for the first time or again.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};

use super::{Context, courier, stop, sweep};
use crate::domain::name::Name;
use crate::domain::seat::Address;
use crate::domain::watch::{Checkpoint, Kind, Progress, Spec, State, Watch, WatchId};
use crate::sys::clock;
use crate::sys::handshake::{Host, Variables};
use crate::sys::lock::Held;
use crate::sys::scheduler::Job;

pub enum Naming {
    Given(Name),
    /// The first free name that can be made from this text.
    From(String),
}

pub struct Request {
    pub naming: Naming,
    pub replace: bool,
    pub spec: Spec,
    pub address: Address,
    pub checkpoint: Option<Checkpoint>,
}

pub fn arm(ctx: &mut Context, request: Request) -> Result<Watch> {
    ctx.make_store()?;
    let (_naming, name, old) = take_name(ctx, &request)?;
    let Request { replace, spec, address, checkpoint, .. } = request;
    let progress = Progress { seen: clock::uptime(), checkpoint, ..Progress::default() };
    let mut watch = Watch { id: new_id(), name, state: State::Armed, address, spec, progress };
    match old {
        Some(old) if old.state == State::Armed && !replace => {
            bail!("a watch named {} is live; pass --replace, stop it, or choose another name", old.name)
        }
        Some(old) if replace => {
            check_room(ctx, &watch)?;
            stop::retire(ctx, &old, "replaced")?;
        }
        // Whatever is left of it, such as a timer that no longer ticks.
        Some(old) if old.state == State::Stale => drop(stop::remove_units(ctx, &old)),
        _ => {}
    }
    check_room(ctx, &watch)?;
    // From now, however long the old watch took to go.
    watch.spec.armed_at = clock::now();
    let variables = if watch.spec.kind() == Kind::Command { std::env::vars_os().collect() } else { Vec::new() };
    let record = || {
        check_room(ctx, &watch)?;
        ctx.store.insert_watch(&watch)?;
        ctx.log(&watch.name, &format!("armed: {}", watch.summary()))
    };
    if let Err(error) = launch(ctx, &watch, &variables, record) {
        if ctx.store.watch(watch.id)?.is_some() {
            ctx.store.write(|| ctx.store.forget(&watch))?;
        }
        return Err(error);
    }
    courier::summon_all(ctx, &ctx.store.open_notices()?);
    Ok(watch)
}

/// Small enough for any reader of JSON.
fn new_id() -> WatchId {
    (RandomState::new().hash_one(clock::now()) >> 11) as WatchId
}

/// Locks the name, and gives its present record as it really is.
fn take_name(ctx: &Context, request: &Request) -> Result<(Held, Name, Option<Watch>)> {
    let take = |name: Name| -> Result<_> {
        let held = ctx.name_lock(&name).take()?;
        let old = ctx.store.watch_named(&name)?.map(|old| sweep::inspect(ctx, old)).transpose()?;
        Ok((held, name, old))
    };
    let text = match &request.naming {
        Naming::Given(name) => return take(name.clone()),
        Naming::From(text) => text,
    };
    let is_free = |old: &Watch| {
        old.address.seat.key() == request.address.seat.key() && (request.replace || old.state.has_ended())
    };
    let mut taken = Name::made_from(text).map(take);
    taken.find(|taken| !matches!(taken, Ok((_, _, Some(old))) if !is_free(old))).expect("the names never run out")
}

/// Not counting an earlier watch of the same name.
fn check_room(ctx: &Context, watch: &Watch) -> Result<()> {
    let (live, limit, key) = match watch.spec.kind() {
        Kind::Condition => {
            (ctx.store.count_armed_conditions(&watch.name)?, ctx.settings.max_conditions, "maxConditions")
        }
        _ => (ctx.store.count_armed_line_watches(watch)?, ctx.settings.max_watchers, "maxWatchers"),
    };
    if live >= limit {
        bail!("{key} ({limit}) is reached; stop a watch, or raise it in {}", ctx.paths.settings().display());
    }
    Ok(())
}

/// Units come before the record. If this process dies between the two, they find no record and go.
fn launch(ctx: &Context, watch: &Watch, variables: &Variables, record: impl FnOnce() -> Result<()>) -> Result<()> {
    let scheduler = ctx.scheduler(watch.address.scheduler)?;
    let host = watch.spec.condition().is_none().then(|| Host::listen(&ctx.paths, watch.id)).transpose()?;
    scheduler.schedule(watch)?;
    let launched = ctx.store.write(record).and_then(|()| host.map_or(Ok(()), |host| host.hand_over(variables)));
    launched.inspect_err(|_| drop(scheduler.remove(&Job::of(watch))))
}

/// Arms a stale watch again, to its old deadline. Says no if it is not stale any more.
pub fn resume(ctx: &Context, name: &Name) -> Result<bool> {
    let _naming = ctx.name_lock(name).take()?;
    let mut watch = sweep::inspect(ctx, ctx.watch_named(name)?)?;
    if watch.state != State::Stale {
        return Ok(false);
    }
    stop::remove_units(ctx, &watch)?;
    // A follower that was still there has saved its place by now.
    watch = ctx.watch_named(name)?;
    (watch.state, watch.progress.seen) = (State::Armed, clock::uptime());
    let record = || ctx.store.save_watch(&watch).and_then(|()| ctx.log(name, "resumed"));
    launch(ctx, &watch, &Variables::new(), record).map(|()| true)
}
