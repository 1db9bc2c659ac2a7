//! The start of an agent's turn: receipts for what its prompt carries, and the news that it has not had.

use std::io::Write;

use anyhow::Result;
use serde::Deserialize;

use super::{Context, pickup};
use crate::domain::message::count_fitting;
use crate::domain::name::Name;
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::screen::STEADY;
use crate::domain::seat::{Caller, Conversation, Seat};
use crate::domain::text::clip;
use crate::sys::caller::{self, Found};
use crate::sys::{clock, process};

/// Agents cut a hook's output at 8,000 characters. This leaves room for the words around the notices.
pub(super) const MAX_BYTES: usize = 7500;

/// What an agent writes to its hook.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    pub hook_event_name: Option<String>,
    pub session_id: Option<String>,
    pub prompt: Option<String>,
}

/// The caller, in the conversation that the input names.
pub(super) fn identify<'a>(ctx: &'a Context, input: &Input) -> Found<'a> {
    let mut found = caller::find(ctx.profiles());
    if let Some(id) = input.session_id.clone() {
        let agent = found.agent.as_ref().map(|agent| agent.profile.name.clone()).unwrap_or_default();
        found.caller.conversation = Some(Conversation { agent, id, process: found.caller.agent });
    }
    found
}

/// Whether the seat is this agent's, and not that of another one that is still running.
pub(super) fn is_for(caller: &Caller, seat: &Seat) -> bool {
    let armed_by = seat.conversation.as_ref().and_then(|conversation| conversation.process);
    // A conversation that was cleared goes on under a new id, in the same process.
    let is_same_agent = armed_by.is_some() && armed_by == caller.agent;
    caller.is_in_conversation_of(seat)
        || is_same_agent
        || (caller.is_in_pane_of(seat) && !armed_by.is_some_and(process::is_alive))
}

pub fn start_turn(ctx: &Context, input: &Input) -> Result<()> {
    let carried = carried_by(ctx, input.prompt.as_deref().unwrap_or_default())?;
    let mut news = ctx.store.open_notices()?;
    news.retain(|notice| matches!(notice.stage, Stage::Waiting | Stage::Pending | Stage::Left));
    if carried.is_empty() && news.is_empty() {
        return Ok(());
    }
    let caller = identify(ctx, input).caller;
    let mut own: Vec<_> = carried.into_iter().filter(|notice| is_for(&caller, &notice.address.seat)).collect();
    // A watch that repeats sends the same words again, and the prompt has the latest.
    own.dedup_by(|older, newer| older.watch == newer.watch && older.content == newer.content);
    own.iter().try_for_each(|notice| ctx.store.write(|| record_receipt(ctx, notice.id)))?;

    news.retain(|notice| is_for(&caller, &notice.address.seat));
    let line = |notice: &Notice| clip(&notice.full_line(), MAX_BYTES / 2);
    let fitting = |notices: &[Notice]| count_fitting(notices.iter().map(line), MAX_BYTES);
    let taken = Outcome::Taken { route: "the agent's hook, at the start of a turn", wakes: false };
    let show = |notices: &[Notice]| {
        if notices.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> = notices.iter().map(line).collect();
        let more = if notices.len() < news.len() { "\nThere is more: run `agent-watch inbox`." } else { "" };
        writeln!(std::io::stdout(), "News from agent-watch since the last turn:\n{}{more}", lines.join("\n"))
    };
    pickup::take(ctx, &news, taken, fitting, show).map(drop)
}

/// The notices that were handed over and whose words are in the prompt, newest first for each watch.
fn carried_by(ctx: &Context, prompt: &str) -> Result<Vec<Notice>> {
    let mut names: Vec<_> = prompt.split("[watch:").skip(1).filter_map(|rest| Some(rest.split_once(']')?.0)).collect();
    names.sort_unstable();
    names.dedup();
    let mut notices = Vec::new();
    for name in names.iter().filter_map(|name| name.parse::<Name>().ok()) {
        notices.extend(ctx.store.notices_of(&name)?.into_iter().rev());
    }
    let was_sent = |notice: &Notice| matches!(notice.stage, Stage::Dispatching | Stage::Delivered | Stage::Unknown);
    notices.retain(|notice| was_sent(notice) && notice.is_carried_by(prompt));
    Ok(notices)
}

fn record_receipt(ctx: &Context, id: i64) -> Result<()> {
    let Some(mut notice) = ctx.store.notice(id)?.filter(|notice| !notice.transit.received) else { return Ok(()) };
    notice.transit.received = true;
    notice.transit.unseen_until = clock::now() + STEADY;
    if notice.stage == Stage::Unknown {
        notice.stage = Stage::Delivered;
    }
    ctx.store.save_notice(&notice)?;
    ctx.log(&notice.watch, "received: the agent's prompt carried it")
}
