//! How notices get into the outbox and out of it.
//!
//! `post`, `end` and the functions on matches run inside the caller's transaction, so that a watch
//! and its notice change together.

use anyhow::Result;

use super::Context;
use crate::domain::notice::{Content, Notice, Outcome, Stage, TURN_START};
use crate::domain::seat::Seat;
use crate::domain::watch::{Ending, State, Watch};
use crate::sys::process::{self, Process};
use crate::sys::{bell, clock, codex};

/// Why no courier could reach this seat.
fn lack_of_route(seat: &Seat) -> Option<&'static str> {
    match (&seat.tmux, &seat.conversation) {
        (None, None) => Some("the watch has no pane and no conversation"),
        (None, Some(conversation)) if conversation.agent != codex::NAME => Some("it waits for the agent's hook"),
        _ => None,
    }
}

/// Saves a notice. In the inbox it joins an earlier one of its kind, so that the inbox stays bounded.
fn file(ctx: &Context, notice: &mut Notice) -> Result<()> {
    if matches!(notice.stage, Stage::Left | Stage::Unknown) {
        let mut earlier = ctx.store.notices_of(&notice.watch)?.into_iter();
        if let Some(mut twin) = earlier.find(|other| other.id != notice.id && other.is_twin_of(notice)) {
            twin.content.absorb(&notice.content);
            ctx.store.save_notice(&twin)?;
            return ctx.store.save_notice(&Notice { stage: Stage::Retracted, ..notice.clone() });
        }
    }
    ctx.store.save_notice(notice)
}

fn send_off(ctx: &Context, mut notice: Notice, obstacle: Option<&str>) -> Result<Notice> {
    (notice.stage, notice.transit.since) = (Stage::Pending, clock::now());
    ctx.log(&notice.watch, &format!("notice: {}", notice.full_text()))?;
    if let Some(reason) = obstacle.or(lack_of_route(&notice.address.seat)) {
        notice.settle(&Outcome::Left(reason.into())).map_or(Ok(()), |line| ctx.log(&notice.watch, &line))?;
    }
    file(ctx, &mut notice)?;
    Ok(notice)
}

/// Once it is committed, the notice is to be given to `courier::announce`.
pub fn post(ctx: &Context, watch: &Watch, content: Content) -> Result<Notice> {
    let obstacle = (watch.state == State::SeatGone).then_some("its seat is gone");
    send_off(ctx, Notice::new(watch, content, clock::now()), obstacle)
}

pub fn end(ctx: &Context, watch: &mut Watch, ending: Ending) -> Result<Option<Notice>> {
    (watch.state, watch.progress.ended_at) = (ending.state, Some(clock::now()));
    ctx.store.save_watch(watch)?;
    ctx.log(&watch.name, &format!("{}: {}", ending.state, ending.why))?;
    let notice = ending.notice.map(|content| post(ctx, watch, content)).transpose()?;
    ctx.store.prune(&watch.address.seat.key(), ctx.settings.max_records)?;
    Ok(notice)
}

fn open_matches(ctx: &Context, watch: &Watch) -> Result<Option<Notice>> {
    let is_open = |notice: &Notice| matches!(notice.stage, Stage::Waiting | Stage::Pending);
    let mut notices = ctx.store.notices_of(&watch.name)?.into_iter().filter(is_open);
    Ok(notices.rfind(|notice| notice.watch_id == watch.id && notice.content.matches > 0))
}

/// Adds to the watch's notice of matches, if nobody has taken that yet.
pub fn add_matches(ctx: &Context, watch: &Watch, matches: Content) -> Result<()> {
    let Some(mut notice) = open_matches(ctx, watch)? else {
        return ctx.store.save_notice(&Notice::new(watch, matches, clock::now()));
    };
    notice.content.absorb(&matches);
    ctx.store.save_notice(&notice)
}

/// Turns the waiting matches into a wake.
pub fn release_matches(ctx: &Context, watch: &Watch) -> Result<Option<Notice>> {
    let waiting = open_matches(ctx, watch)?.filter(|notice| notice.stage == Stage::Waiting);
    waiting.map(|notice| send_off(ctx, Notice { address: watch.address.clone(), ..notice }, None)).transpose()
}

/// Makes this process the only carrier of those that nobody has taken since they were read.
/// They come back as they were just before. `fitting` says how many of them it can carry.
pub fn claim(ctx: &Context, seen: &[Notice], fitting: impl FnOnce(&[Notice]) -> usize) -> Result<Vec<Notice>> {
    ctx.store.write_durably(|| {
        let mut free = unchanged(ctx, seen)?;
        if !free.is_empty() {
            free.truncate(fitting(&free));
        }
        for mut notice in free.iter().cloned() {
            (notice.stage, notice.transit.owner) = (Stage::Dispatching, Some(Process::own().id));
            ctx.store.save_notice(&notice)?;
        }
        Ok(free)
    })
}

fn unchanged(ctx: &Context, seen: &[Notice]) -> Result<Vec<Notice>> {
    let again = |seen: &Notice| Ok(ctx.store.notice(seen.id)?.filter(|now| now.stage == seen.stage));
    seen.iter().map(again).filter_map(Result::transpose).collect()
}

/// Records what came of a claim.
pub fn settle(ctx: &Context, claimed: &[Notice], outcome: &Outcome) -> Result<Vec<Notice>> {
    let in_flight = |notice: &Notice| Notice { stage: Stage::Dispatching, ..notice.clone() };
    apply(ctx, &claimed.iter().map(in_flight).collect::<Vec<_>>(), outcome)
}

/// Gives the outcome to those that are still at the stage at which they were read.
pub fn apply(ctx: &Context, seen: &[Notice], outcome: &Outcome) -> Result<Vec<Notice>> {
    let settled = ctx.store.write(|| {
        let mut notices = unchanged(ctx, seen)?;
        for notice in &mut notices {
            if matches!(outcome, Outcome::Taken { wakes: true, .. }) && !notice.transit.received {
                notice.transit.unseen_until = clock::now() + TURN_START;
            }
            notice.transit.saw_agent |= seen.iter().any(|seen| seen.transit.saw_agent);
            notice.settle(outcome).map_or(Ok(()), |line| ctx.log(&notice.watch, &line))?;
            file(ctx, notice)?;
            note_in_watch(ctx, notice, outcome)?;
        }
        Ok(notices)
    })?;
    bell::ring(&ctx.paths);
    Ok(settled)
}

fn note_in_watch(ctx: &Context, notice: &Notice, outcome: &Outcome) -> Result<()> {
    let Some(mut watch) = ctx.store.watch(notice.watch_id)? else { return Ok(()) };
    match outcome {
        Outcome::Failed { .. } if notice.stage == Stage::Left => {
            end(ctx, &mut watch, Ending::silent(State::DeliveryFailed, "the watch is retired")).map(drop)
        }
        // Matches that a reader fetched by itself were no wake, and start no cooldown.
        _ if notice.stage == Stage::Pending
            || matches!(outcome, Outcome::Taken { wakes: false, .. }) && watch.spec.lines().is_some() =>
        {
            Ok(())
        }
        _ => {
            watch.progress.woke_at = Some(clock::now());
            ctx.store.save_progress(&watch)
        }
    }
}

/// The notices that are unread or in flight. One whose carrier has died is marked unknown first.
pub fn open_notices(ctx: &Context) -> Result<Vec<Notice>> {
    let notices = ctx.store.open_notices()?;
    let is_orphan =
        |notice: &Notice| notice.stage == Stage::Dispatching && !notice.transit.owner.is_some_and(process::is_alive);
    if !notices.iter().any(is_orphan) {
        return Ok(notices);
    }
    // Read again: its carrier may have put it back before it ended, and another may have it now.
    let orphans: Vec<_> = ctx.store.open_notices()?.into_iter().filter(is_orphan).collect();
    apply(ctx, &orphans, &Outcome::Unknown("the process that was handing it over died".into()))?;
    ctx.store.open_notices()
}
