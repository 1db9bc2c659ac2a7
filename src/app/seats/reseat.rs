//! Moves watches and notices to where their seat is now.

use super::environment::stored_variables;
use super::resolve::{self, SeatRequest, choose_pane};
use crate::agents::identify::caller::Caller;
use crate::agents::identify::occupant::Occupant;
use crate::agents::profile::catalog::Profiles;
use crate::app::context::Context;
use crate::app::error::Result;
use crate::domain::seat::{Address, Conversation, Seat, TmuxSeat};
use crate::domain::watch::Watch;
use crate::store::Transaction;
use crate::sys::os::{clock, process};
use crate::sys::tmux::client::Tmux;
use crate::sys::tmux::pane::PaneInfo;

/// Moves a seat to the new run of its tmux session. Says whether there is one.
pub fn move_to_new_session(ctx: &Context, address: &Address) -> Result<bool> {
    let Some(successor) = find_successor(address, &ctx.profiles) else {
        return Ok(false);
    };
    let old_key = address.seat.key();
    ctx.store.write(|tx| {
        for mut watch in tx.watches_at(&old_key)? {
            watch.address.seat.tmux = Some(successor.clone());
            save_moved(tx, &watch, "its session was restarted")?;
        }
        for mut notice in tx.open_notices()? {
            if notice.address.seat.key() == old_key {
                notice.address.seat.tmux = Some(successor.clone());
                tx.save_notice(&notice)?;
            }
        }
        Ok(true)
    })
}

/// Notes that an agent's process goes on under a new conversation id, as after clearing its context.
pub fn follow_new_id(ctx: &Context, caller: &Caller) -> Result<()> {
    let Some(Conversation {
        id,
        process: Some(agent),
        ..
    }) = &caller.place.conversation
    else {
        return Ok(());
    };
    // In a program with tabs, another id is another conversation.
    if caller.place.tab.is_some() {
        return Ok(());
    }
    let has_old_id = |address: &Address| {
        address.seat.agent_process() == Some(*agent) && !has_present_id(&address.seat, id)
    };
    if addresses_of(ctx, caller)?.iter().any(has_old_id) {
        move_each(
            ctx,
            caller,
            has_old_id,
            |seat| rename(seat, id),
            "its conversation has a new id",
        )?;
    }
    Ok(())
}

/// Gives the caller what its conversation left behind when its earlier agent process ended.
pub fn follow_resumed_conversation(ctx: &Context, caller: &Caller) -> Result<()> {
    let was_left = |address: &Address| {
        let seat = &address.seat;
        let has_ended = match seat.agent_process() {
            Some(agent) => !process::is_alive(agent),
            None => caller.place.agent.is_some(),
        };
        has_ended && ctx.sees_processes_of(address) && caller.place.is_in_conversation_of(seat)
    };
    if !addresses_of(ctx, caller)?.iter().any(was_left) {
        return Ok(());
    }
    let env = stored_variables(ctx, caller);
    let here = resolve::resolve(&SeatRequest::default(), caller, false, &env, &ctx.profiles)?.seat;
    move_each(
        ctx,
        caller,
        was_left,
        |seat| *seat = here.clone(),
        "its conversation was resumed",
    )
}

fn has_present_id(seat: &Seat, id: &str) -> bool {
    seat.conversation
        .as_ref()
        .is_some_and(|conversation| conversation.id == id)
}

fn rename(seat: &mut Seat, id: &str) {
    if let Some(conversation) = &mut seat.conversation {
        conversation.go_on_as(id);
    }
}

/// The addresses of the watches and open notices that may belong to the caller's conversation.
fn addresses_of(ctx: &Context, caller: &Caller) -> Result<Vec<Address>> {
    let mut addresses = Vec::new();
    if caller.place.conversation.is_some() {
        addresses.extend(
            ctx.store
                .watches_near(&caller.place)?
                .into_iter()
                .map(|watch| watch.address),
        );
        addresses.extend(
            ctx.store
                .open_notices_near(&caller.place)?
                .into_iter()
                .map(|notice| notice.address),
        );
    }
    Ok(addresses)
}

fn move_each(
    ctx: &Context,
    caller: &Caller,
    is_chosen: impl Fn(&Address) -> bool,
    change: impl Fn(&mut Seat),
    reason: &str,
) -> Result<()> {
    ctx.store.write(|tx| {
        for mut watch in tx.watches_near(&caller.place)? {
            if is_chosen(&watch.address) {
                change(&mut watch.address.seat);
                save_moved(tx, &watch, reason)?;
            }
        }
        for mut notice in tx.open_notices_near(&caller.place)? {
            if is_chosen(&notice.address) {
                change(&mut notice.address.seat);
                tx.save_notice(&notice)?;
            }
        }
        Ok(())
    })
}

fn save_moved(tx: &Transaction, watch: &Watch, reason: &str) -> Result<()> {
    tx.save_watch(watch)?;
    let line = format!("{reason}; the seat is now {}", watch.address.seat);
    Ok(tx.log(&watch.name, clock::wall(), &line)?)
}

/// The panes of a new run of the seat's session that its target names, unless its own is still there.
pub fn successors(seat: &TmuxSeat, panes: &[PaneInfo]) -> Vec<PaneInfo> {
    let Some(old) = &seat.pane else {
        return Vec::new();
    };
    if panes.iter().any(|pane| pane.id == old.id) {
        return Vec::new();
    }
    // If the session is still the same, only the pane was closed, and its neighbours are other seats.
    let is_new =
        |pane: &PaneInfo| pane.id.server != old.id.server || pane.session_id != old.session_id;
    let is_wanted = |pane: &&PaneInfo| is_new(pane) && pane.is_named_by(lasting_target(seat));
    panes.iter().filter(is_wanted).cloned().collect()
}

/// A pane id means nothing in a new run of the session.
fn lasting_target(seat: &TmuxSeat) -> &String {
    if seat.target.contains('%') {
        return &seat.session;
    }
    &seat.target
}

fn find_successor(address: &Address, profiles: &Profiles) -> Option<TmuxSeat> {
    let seat = address.seat.tmux.as_ref()?;
    let old = seat.pane.as_ref()?;
    let panes = successors(seat, &Tmux::of(address)?.panes().ok()?);
    let target = lasting_target(seat);
    let pane = choose_pane(target, &panes, None, profiles)?;
    let mut remembered = Occupant::of(pane, profiles).remember(pane);
    remembered.had_agent |= old.had_agent;
    Some(TmuxSeat {
        target: target.clone(),
        pane: Some(remembered),
        ..seat.clone()
    })
}
