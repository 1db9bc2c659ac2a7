//! Looks for a conversation that was resumed without any hook saying so.

use super::reseat;
use crate::agents::identify::holder;
use crate::app::context::Context;
use crate::domain::seat::Address;
use crate::sys::os::process;

/// Moves what a conversation left behind to the agent that has it open now. Says whether it did.
pub fn follow(ctx: &Context, address: &Address) -> bool {
    let Some(conversation) = &address.seat.conversation else {
        return false;
    };
    if !ctx.sees_processes_of(address) || conversation.process.is_none_or(process::is_alive) {
        return false;
    }
    let Some(caller) = holder::find(conversation, &address.env, &ctx.profiles) else {
        return false;
    };
    // An agent whose pane cannot be reached must not fail the command of another seat.
    let moved = reseat::follow_resumed_conversation(ctx, &caller);
    let has_moved = moved.is_ok();
    ctx.record_failure("following a resumed conversation", moved);
    has_moved
}
