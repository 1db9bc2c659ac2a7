//! Sends the notices that a seat is owed, once that seat is back.
//!
//! A notice is owed if provably nothing of it was sent, so sending it later repeats nothing.

use std::collections::HashMap;
use std::path::PathBuf;

use super::scope::is_seat_of;
use super::{reopened, reseat};
use crate::agents::identify::caller::Caller;
use crate::agents::identify::occupant::Occupant;
use crate::agents::identify::snapshot::PaneSnapshot;
use crate::agents::routes::choice::{queue_route, why_no_courier};
use crate::agents::routes::inbox_socket::InboxSocket;
use crate::app::context::Context;
use crate::app::error::Result;
use crate::app::outbox::couriers;
use crate::domain::notice::{Notice, OWED_FOR, Stage};
use crate::domain::seat::{Address, Pane};
use crate::sys::os::clock;
use crate::sys::state::bell;
use crate::sys::tmux::client::Tmux;
use crate::sys::tmux::pane::PaneInfo;

/// Looks for every seat that is owed something. This also starts couriers that are missing.
pub fn send_to_seats_that_are_back(ctx: &Context) -> Result<()> {
    let mut servers = Servers::default();
    for address in owed_addresses(ctx)? {
        reopened::follow(ctx, &address);
        if servers.may_have_successor(&address) {
            reseat::move_to_new_session(ctx, &address)?;
        }
    }
    // A seat may have been moved to a pane that is newer than the lists.
    let mut servers = Servers::default();
    for address in owed_addresses(ctx)? {
        if servers.has_lost_pane(&address) {
            continue;
        }
        match look_for_seat(ctx, &address) {
            Whereabouts::Away => {}
            Whereabouts::Back => make_pending(ctx, &address, None)?,
            Whereabouts::BackIn(pane) => make_pending(ctx, &address, Some(&pane))?,
        }
    }
    couriers::start_missing(ctx, &ctx.store.pending_notices()?);
    Ok(())
}

/// Gives an agent that has just shown itself its watches, and what it is owed.
pub fn welcome(ctx: &Context, caller: &Caller) -> Result<()> {
    reseat::follow_resumed_conversation(ctx, caller)?;
    // The agent may be the new one of a session that was made again.
    let mut servers = Servers::default();
    for address in owed_addresses(ctx)? {
        let tmux = address.seat.tmux.as_ref();
        if tmux.is_some_and(|tmux| tmux.socket == caller.socket)
            && servers.may_have_successor(&address)
        {
            reseat::move_to_new_session(ctx, &address)?;
        }
    }
    for address in owed_addresses(ctx)? {
        if is_seat_of(&caller.place, &address.seat) {
            make_pending(ctx, &address, None)?;
        }
    }
    let mut own = ctx.store.open_notices_near(&caller.place)?;
    own.retain(|notice| is_seat_of(&caller.place, &notice.address.seat));
    couriers::start_missing(ctx, &own);
    Ok(())
}

/// The panes of each tmux server, which is asked once. Most seats that are owed something are
/// closed for good, and to ask tmux about each of them would hold up every hook and every arming.
#[derive(Default)]
struct Servers(HashMap<PathBuf, Vec<PaneInfo>>);

impl Servers {
    fn has_lost_pane(&mut self, address: &Address) -> bool {
        address
            .seat
            .pane()
            .is_some_and(|own| !self.panes(address).iter().any(|pane| pane.id == own.id))
    }

    fn may_have_successor(&mut self, address: &Address) -> bool {
        let Some(tmux) = &address.seat.tmux else {
            return false;
        };
        !reseat::successors(tmux, self.panes(address)).is_empty()
    }

    /// A server that does not answer has none.
    fn panes(&mut self, address: &Address) -> &[PaneInfo] {
        let Some(tmux) = Tmux::of(address) else {
            return &[];
        };
        self.0
            .entry(tmux.socket.into())
            .or_insert_with(|| tmux.panes().unwrap_or_default())
    }
}

enum Whereabouts {
    Away,
    Back,
    /// The pane may have a new job since the seat was last seen.
    BackIn(Pane),
}

fn look_for_seat(ctx: &Context, address: &Address) -> Whereabouts {
    match PaneSnapshot::take(address, &ctx.profiles) {
        Ok(Some(snapshot)) => match snapshot.occupant {
            Occupant::Agent(_) => Whereabouts::Back,
            Occupant::Dead => Whereabouts::Away,
            _ if address.seat.is_for_agent() => Whereabouts::Away,
            _ => Whereabouts::BackIn(snapshot.occupant.remember(&snapshot.pane)),
        },
        Ok(None) if is_open_outside_tmux(ctx, address) => Whereabouts::Back,
        _ => Whereabouts::Away,
    }
}

fn is_open_outside_tmux(ctx: &Context, address: &Address) -> bool {
    match queue_route(address, &ctx.profiles) {
        Some(queue) => queue.is_open(&address.env),
        None => InboxSocket::of_seat(&address.seat, &ctx.profiles, &ctx.paths).is_some(),
    }
}

/// One address for each seat that is owed a notice, and whose processes can be seen from here.
fn owed_addresses(ctx: &Context) -> Result<Vec<Address>> {
    let mut addresses = Vec::new();
    for notice in ctx.store.first_owed_notices(clock::wall() - OWED_FOR)? {
        if ctx.sees_processes_of(&notice.address) {
            let mut address = notice.address;
            // The agent may have come after the watch was armed, and is then the one to wait for.
            if let Some(pane) = address
                .seat
                .tmux
                .as_mut()
                .and_then(|tmux| tmux.pane.as_mut())
            {
                pane.had_agent |= notice.delivery.saw_agent;
            }
            addresses.push(address);
        }
    }
    Ok(addresses)
}

fn make_pending(ctx: &Context, address: &Address, pane: Option<&Pane>) -> Result<()> {
    // Such a notice stays where it is, and the agent's hook takes it from there.
    if why_no_courier(address, &ctx.profiles, &ctx.paths).is_some() {
        return Ok(());
    }
    let seat_key = address.seat.key();
    let is_wanted = |notice: &Notice| notice.is_owed(clock::wall());
    ctx.store.write(|tx| -> Result<()> {
        for mut notice in tx
            .notices_at(Stage::Left, &seat_key)?
            .into_iter()
            .filter(is_wanted)
        {
            if let (Some(tmux), Some(pane)) = (&mut notice.address.seat.tmux, pane) {
                tmux.pane = Some(pane.clone());
            }
            notice.make_pending_again();
            tx.save_notice(&notice)?;
            tx.log(
                &notice.watch,
                clock::wall(),
                "its seat is back, so the notice goes out",
            )?;
        }
        Ok(())
    })?;
    bell::ring(&ctx.paths);
    Ok(())
}
