//! Which records and notices a caller is concerned with, and reading them.

use std::collections::HashSet;

use anyhow::Result;

use super::{Context, outbox, pickup, seats};
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::seat::{Caller, Seat};
use crate::domain::time::Millis;
use crate::sys::bell::Listener;
use crate::sys::{caller, clock, process};

pub enum Scope {
    Everything,
    Seat(Caller),
}

impl Scope {
    /// The caller's seat, which for a caller without one is the shared inbox.
    pub fn own(ctx: &Context) -> Self {
        Self::Seat(caller::find(ctx.profiles()).caller)
    }

    /// The caller's seat, or everything for a caller without one.
    pub fn widest(ctx: &Context, all_seats: bool) -> Self {
        let own = (!all_seats).then(|| caller::find(ctx.profiles()).caller);
        own.filter(Caller::has_seat).map_or(Self::Everything, Self::Seat)
    }

    pub fn covers(&self, seat: &Seat) -> bool {
        match self {
            Self::Everything => true,
            Self::Seat(caller) => caller.sits_at(seat),
        }
    }
}

/// The unread notices, once there are some or `patience` has run out.
pub fn unread(ctx: &Context, scope: &Scope, patience: Millis) -> Result<Vec<Notice>> {
    let (until, mut bell) = (clock::awake() + patience, (patience > 0).then(|| Listener::new(&ctx.paths)));
    if matches!(scope, Scope::Seat(Caller { pane: Some(_), .. })) {
        follow_restarts(ctx)?;
    }
    loop {
        let mut notices = outbox::open_notices(ctx)?;
        notices.retain(|notice| notice.stage.is_unread() && scope.covers(&notice.address.seat));
        match &mut bell {
            Some(bell) if notices.is_empty() && clock::awake() < until => bell.wait(&[], until - clock::awake()),
            _ => return Ok(notices),
        }
    }
}

/// What was left for an earlier run of a session belongs to its present one.
fn follow_restarts(ctx: &Context) -> Result<()> {
    let mut seen = HashSet::new();
    for Notice { address, .. } in ctx.store.open_notices()? {
        let is_gone = address.seat.pane().is_some_and(|pane| !pane.root.is_some_and(process::is_alive));
        if is_gone && seen.insert(address.seat.key()) {
            seats::follow_restart(ctx, &address)?;
        }
    }
    Ok(())
}

/// Claims the notices and shows them. Those that another seat's courier holds are only shown.
pub fn read(
    ctx: &Context,
    scope: &Scope,
    unread: Vec<Notice>,
    show: impl FnOnce(&[Notice]) -> std::io::Result<()>,
) -> Result<()> {
    let is_held = |notice: &Notice| matches!(scope, Scope::Everything) && notice.stage == Stage::Pending;
    let (held, free): (Vec<_>, Vec<_>) = unread.into_iter().partition(is_held);
    let taken = Outcome::Taken { route: "`inbox`", wakes: false };
    pickup::take(ctx, &free, taken, <[Notice]>::len, |claimed| show(&[claimed, &held].concat())).map(drop)
}
