//! Gives a new watch its name, and starts its timer or its follower.

use std::hash::{BuildHasher, RandomState};

use crate::agents::identify::caller::Caller;
use crate::app::context::Context;
use crate::app::error::{Result, refuse};
use crate::app::lifecycle::stop::{self, StopKind, Stopper};
use crate::app::lifecycle::sweep;
use crate::app::readers::wait;
use crate::domain::ending::State;
use crate::domain::lines::source::{Checkpoint, Origin};
use crate::domain::name::Name;
use crate::domain::notice::Stage;
use crate::domain::seat::{Address, Environment};
use crate::domain::watch::{Kind, Progress, Source, Spec, Watch, WatchId};
use crate::store::{Transaction, check_storable};
use crate::sys::os::clock;
use crate::sys::os::variables::Variables;
use crate::sys::role::Role;
use crate::sys::scheduler::WatchRef;
use crate::sys::state::handshake::ArmingSide;
use crate::sys::state::lock::{Lock, LockGuard};
use crate::sys::state::secrets::Secrets;

pub enum Naming {
    Given(Name),
    /// Take the first free name that can be made from this text.
    MadeFrom(String),
}

pub struct NewWatch {
    pub naming: Naming,
    pub replace: bool,
    pub quiet: bool,
    pub spec: Spec,
    pub address: Address,
    pub checkpoint: Option<Checkpoint>,
    pub secrets: Environment,
    pub reserve: bool,
}

/// A name that no other process can arm or stop for now.
struct LockedName {
    name: Name,
    /// The record that has the name so far, in the state that it is really in.
    old: Option<Watch>,
    _lock: LockGuard,
}

/// Also returns the reservation of the watch's notices, if one was asked for.
pub fn launch_new(
    ctx: &mut Context,
    caller: &Caller,
    new: NewWatch,
) -> Result<(Watch, Option<LockGuard>)> {
    ctx.make_store()?;
    let stopper = Stopper {
        caller,
        quiet: new.quiet,
    };
    let locked = choose_name(ctx, &new, &stopper)?;
    let mut watch = Watch {
        id: new_id(),
        name: locked.name.clone(),
        state: State::Armed,
        address: new.address,
        spec: new.spec,
        progress: Progress {
            active_at: clock::uptime(),
            checkpoint: new.checkpoint,
            ..Progress::default()
        },
    };
    if let Source::Lines(lines) = &mut watch.spec.source
        && let Origin::Job(job) = &mut lines.origin
    {
        job.log = ctx.paths.job_log(&watch.name, watch.id);
    }
    if let Some(old) = &locked.old {
        check_name_is_free(old, new.replace, &stopper)?;
    }
    // All that can refuse the new watch comes before the old one is touched.
    check_storable(&watch)?;
    check_room(ctx, &watch)?;
    let secrets = Secrets::of(&ctx.paths);
    if !new.secrets.is_empty() {
        secrets.prepare()?;
    }
    if let Some(old) = &locked.old {
        make_way(ctx, old, new.replace, &stopper)?;
    }
    if !new.secrets.is_empty() {
        secrets.save(&watch.name, &new.secrets)?;
    }
    let mut reservation = None;
    if new.reserve {
        reservation = wait::reserve(ctx, &watch.name)?;
    }

    let before = ctx.store.watch_named(&watch.name)?;
    // The timeout counts from now, however long the old watch took to go.
    watch.spec.arm_at(clock::wall());
    let launched = launch(ctx, &watch, &caller.variables, |tx| {
        // Only inside the transaction is the count safe from other callers.
        check_room(ctx, &watch)?;
        tx.insert_watch(&watch)?;
        stop_owing(tx, &watch.name)?;
        Ok(tx.log(
            &watch.name,
            clock::wall(),
            &format!("armed: {}", watch.summary()),
        )?)
    });
    if launched.is_err() && ctx.store.watch(watch.id)?.is_some() {
        ctx.store.write(|tx| match &before {
            Some(before) => tx.insert_watch(before),
            None => tx.forget(&watch),
        })?;
    }
    launched?;
    Ok((watch, reservation))
}

fn check_name_is_free(old: &Watch, replace: bool, stopper: &Stopper) -> Result<()> {
    let Watch { name, address, .. } = old;
    let seat = &address.seat;
    if old.state == State::Unknown {
        refuse!(
            "a watch named {name} was armed for the seat {seat} on another host, namespace or \
             manager; choose another name, or run `agent-watch stop {name}` if it is gone"
        );
    }
    if old.state != State::Armed || replace {
        return Ok(());
    }
    // A script outside any seat owns what it has armed for others.
    let is_owner =
        stopper.is_at(seat) || (!address.is_self_armed && !stopper.caller.place.has_seat());
    if !is_owner {
        refuse!("a watch named {name} is live, and is the seat {seat}'s; choose another name");
    }
    refuse!(
        "a watch named {name} is live, for the seat {seat}; \
         pass --replace, stop it, or choose another name"
    )
}

/// A late notice of an earlier watch would be taken for one of the new watch of that name.
fn stop_owing(tx: &Transaction, name: &Name) -> Result<()> {
    for mut notice in tx.notices_of(name)? {
        if notice.is_owed(clock::wall()) {
            notice.delivery.owed = false;
            tx.save_notice(&notice)?;
        }
    }
    Ok(())
}

/// Schedules a watch, lets `record` store it, and gives its follower the variables if it has one.
///
/// The units come before the record. If this process dies in between, they find no record and end.
pub fn launch(
    ctx: &Context,
    watch: &Watch,
    variables: &Variables,
    record: impl FnOnce(&Transaction) -> Result<()>,
) -> Result<()> {
    let scheduler = ctx.scheduler_of(watch)?;
    let mut handshake = None;
    if Role::of(watch) == Role::Follow {
        handshake = Some(ArmingSide::listen(&ctx.paths, watch.id)?);
    }
    scheduler.schedule(watch)?;

    let finish = || {
        ctx.store.write(record)?;
        if let Some(handshake) = handshake {
            handshake.hand_over(variables)?;
        }
        Ok(())
    };
    let result = finish();
    if result.is_err() {
        // If this fails as well, the units end by themselves, as they find no record.
        let _ = scheduler.remove(&WatchRef::of(watch));
    }
    result
}

fn choose_name(ctx: &Context, new: &NewWatch, stopper: &Stopper) -> Result<LockedName> {
    let text = match &new.naming {
        Naming::Given(name) => {
            let locked = lock_name(ctx, name.clone())?;
            if new.spec.is_confined && is_in_use(ctx, &locked, stopper)? {
                refuse!("the name {name} is in use; choose another, or give none");
            }
            return Ok(locked);
        }
        Naming::MadeFrom(text) => text,
    };
    for name in Name::candidates(text) {
        let locked = lock_name(ctx, name)?;
        match &locked.old {
            Some(old) if !can_take_over(ctx, old, new)? => {}
            _ if new.spec.is_confined && is_in_use(ctx, &locked, stopper)? => {}
            _ => return Ok(locked),
        }
    }
    unreachable!("the candidates never run out")
}

/// Whether taking the name would cost a live watch, a job's log, or anything of another seat's.
fn is_in_use(ctx: &Context, locked: &LockedName, stopper: &Stopper) -> Result<bool> {
    if let Some(old) = &locked.old
        && (!old.state.has_ended() || old.spec.job().is_some() || !stopper.is_at(&old.address.seat))
    {
        return Ok(true);
    }
    let notices = ctx.store.notices_of(&locked.name)?;
    Ok(notices
        .iter()
        .any(|notice| notice.stage.is_unread() && !stopper.is_at(&notice.address.seat)))
}

/// Whether a name that is made up may be that of an existing record.
fn can_take_over(ctx: &Context, old: &Watch, new: &NewWatch) -> Result<bool> {
    if old.address.seat.key() != new.address.seat.key() {
        return Ok(false);
    }
    let Some(job) = old.spec.job() else {
        return Ok(new.replace || old.state.has_ended());
    };
    // A job's log and its daemons go with its record, so only its own next run takes its place.
    let is_same = new
        .spec
        .job()
        .is_some_and(|next| next.words == job.words && next.cwd == job.cwd);
    let notices = ctx.store.notices_of(&old.name)?;
    let is_told = notices
        .iter()
        .all(|notice| notice.stage == Stage::Delivered);
    Ok(is_same && (new.replace || (old.state.has_ended() && is_told)))
}

fn lock_name(ctx: &Context, name: Name) -> Result<LockedName> {
    let lock = Lock::on_name(&ctx.paths, &name).take()?;
    let old = match ctx.store.watch_named(&name)? {
        Some(old) => Some(sweep::inspect(ctx, old)?),
        None => None,
    };
    Ok(LockedName {
        name,
        old,
        _lock: lock,
    })
}

fn make_way(ctx: &Context, old: &Watch, replace: bool, stopper: &Stopper) -> Result<()> {
    // A seat that may not know yet that its watch is stale must be told that it has lost it.
    let is_others = old.address.is_self_armed && !stopper.is_at(&old.address.seat);
    if replace || (old.state == State::Stale && is_others) {
        stop::stop_locked(ctx, stopper, old, StopKind::Replace)?;
    } else if old.state == State::Stale || old.spec.job().is_some() {
        // Something may be left of it, such as a timer that no longer ticks, or a job's daemon.
        // Whatever stays finds no record once the new watch has one, and ends.
        let _ = stop::remove_units(ctx, old);
    }
    Ok(())
}

/// Refuses a watch beyond the limits in the settings. An earlier one of its name does not count.
pub fn check_room(ctx: &Context, watch: &Watch) -> Result<()> {
    let (live, limit, setting) = if watch.spec.kind() == Kind::Condition {
        let live = ctx.store.count_armed_conditions(&watch.name)?;
        (live, ctx.settings.max_conditions, "maxConditions")
    } else {
        let live = ctx
            .store
            .count_armed_line_watches(&watch.address.seat.key(), &watch.name)?;
        (live, ctx.settings.max_watchers, "maxWatchers")
    };
    if live >= limit {
        refuse!(
            "{setting} ({limit}) is reached; stop a watch, or raise it in {}",
            ctx.paths.settings().display()
        );
    }
    Ok(())
}

/// A random id of 53 bits, which any reader of JSON can hold.
pub fn new_id() -> WatchId {
    (RandomState::new().hash_one(clock::wall().as_millis()) >> 11) as WatchId
}
