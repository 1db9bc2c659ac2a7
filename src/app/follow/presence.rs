//! Whether a line watch still has anyone to tell.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::Result;

use crate::app::{Context, seats};
use crate::domain::notice::Content;
use crate::domain::seat::{Address, ProcessId};
use crate::domain::time::{MINUTE, Millis};
use crate::domain::watch::{Ending, State};
use crate::sys::sender::Sight;
use crate::sys::{clock, codex, process, wait};

pub struct Presence {
    /// For a watch that an agent armed: readable when that ends, or none if it has ended already.
    owner: Option<Option<OwnedFd>>,
    gone_since: Option<Millis>,
}

impl Presence {
    pub fn new(owner: Option<ProcessId>) -> Result<Self> {
        Ok(Self { owner: owner.map(process::exit_of).transpose()?, gone_since: None })
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.owner.as_ref()?.as_ref().map(AsFd::as_fd)
    }

    pub fn check(&mut self, ctx: &Context, address: &Address) {
        self.gone_since = (!is_there(ctx, address)).then(|| self.gone_since.unwrap_or_else(clock::awake));
    }

    pub fn ending(&self) -> Option<Ending> {
        let why = if self.owner.as_ref().is_some_and(|exit| exit.as_ref().is_none_or(wait::is_ready)) {
            "the agent that armed it has quit"
        } else if self.gone_since.is_some_and(|since| clock::awake() - since >= MINUTE) {
            "its seat has been gone for a minute"
        } else {
            return None;
        };
        Some(Ending::with(State::SeatGone, Content::note(format!("the watch has ended: {why}"))))
    }
}

fn is_there(ctx: &Context, address: &Address) -> bool {
    match (address.seat.pane(), &address.seat.conversation) {
        (Some(pane), _) => {
            // A pane that was respawned has a new process.
            let is_in_tmux = || matches!(Sight::take(address, &[]), Some(Ok(sight)) if !sight.pane.dead);
            pane.root.is_some_and(process::is_alive)
                || is_in_tmux()
                || seats::follow_restart(ctx, address).unwrap_or(false)
        }
        (None, Some(conversation)) if conversation.agent == codex::NAME => codex::is_open(conversation, &address.env),
        _ => true,
    }
}
