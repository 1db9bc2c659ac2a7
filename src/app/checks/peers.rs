//! Looks at what the agent in another seat is doing.

use std::thread;
use std::time::Duration;

use crate::agents::identify::process::Agent;
use crate::agents::identify::snapshot::PaneSnapshot;
use crate::agents::profile::rules::PromptState;
use crate::app::context::Context;
use crate::domain::checks::peer::{PeerCheck, PeerState};
use crate::domain::notice::stage::StageName;
use crate::domain::seat::{Address, Environment};
use crate::sys::os::{clock, process};

const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// A state that is waited for is returned only once it has lasted.
pub fn confirmed_state(ctx: &Context, check: &PeerCheck, env: &Environment) -> PeerState {
    let address = Address::of_seat(check.seat.clone(), env.clone());
    let state = look(ctx, &address);
    let until = clock::awake() + check.time_to_confirm(state).unwrap_or_default();
    while clock::awake() < until {
        thread::sleep(LOOK_INTERVAL);
        if look(ctx, &address) != state {
            return PeerState::Working;
        }
    }
    state
}

fn look(ctx: &Context, address: &Address) -> PeerState {
    // This is asked before the screen is read, so that a notice is seen in one of the two.
    let has_turn_to_come = has_turn_to_come(ctx, address);
    let Ok(Some(snapshot)) = PaneSnapshot::take(address, &ctx.profiles) else {
        let root = address.seat.pane().and_then(|pane| pane.root);
        if root.is_some_and(process::is_alive) {
            return PeerState::Unclear;
        }
        return PeerState::Gone;
    };
    // Its prompt is free while a subagent works for it, but its task is not done.
    let has_turn_to_come =
        has_turn_to_come || snapshot.occupant.agent().is_some_and(Agent::is_busy);
    match snapshot.prompt {
        None => PeerState::Gone,
        Some(PromptState::Dialog) => PeerState::AtDialog,
        Some(PromptState::Busy) => PeerState::Working,
        Some(PromptState::Ready | PromptState::Draft) if has_turn_to_come => PeerState::Working,
        Some(PromptState::Ready | PromptState::Draft) => PeerState::Idle,
        Some(PromptState::Menu | PromptState::Aside | PromptState::NotUnderstood) => {
            PeerState::Unclear
        }
    }
}

/// Whether a notice is on its way to the seat. While the store cannot be read, one may be.
fn has_turn_to_come(ctx: &Context, address: &Address) -> bool {
    for stage in [
        StageName::Pending,
        StageName::Dispatching,
        StageName::Delivered,
    ] {
        let Ok(notices) = ctx.store.notices_at(stage, &address.seat.key()) else {
            return true;
        };
        for notice in &notices {
            if notice.stage.is_under_way() || notice.is_starting_turn(clock::wall()) {
                return true;
            }
        }
    }
    false
}
