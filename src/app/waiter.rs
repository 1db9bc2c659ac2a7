//! The hook that waits beside an idle agent, and wakes it without keystrokes.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use anyhow::Result;

use super::hook::{Input, MAX_BYTES, identify, is_for};
use super::{Context, outbox};
use crate::domain::digest::Digest;
use crate::domain::message::count_fitting;
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::seat::{Conversation, ProcessId, Seat};
use crate::domain::time::{MINUTE, Millis};
use crate::sys::agents::Agent;
use crate::sys::bell::{self, Listener};
use crate::sys::process::{self, Process};
use crate::sys::wait::{self, Signals};

const LOOK_AGAIN: Millis = 100;

/// Names the one waiter of an agent. Each turn starts a new one, which takes the place of the last.
struct Post(PathBuf);

impl Post {
    fn of(ctx: &Context, conversation: &Conversation) -> Self {
        let key = conversation
            .process
            .map_or_else(|| Digest::of(&conversation.id).to_string(), |agent| agent.pid.to_string());
        Self(ctx.paths.run().join(format!("waiter-{key}")))
    }

    fn holder(&self) -> Option<ProcessId> {
        serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()
    }
}

pub fn is_waiting(ctx: &Context, seat: &Seat) -> bool {
    seat.conversation
        .as_ref()
        .and_then(|conversation| Post::of(ctx, conversation).holder())
        .is_some_and(process::is_alive)
}

/// Claude Code keeps the waiter through its next turn, in which a notice can still be retracted.
fn is_idle(agent: &Agent) -> bool {
    let status = agent.status().and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok());
    !status.is_some_and(|status| matches!(status["status"].as_str(), Some("busy" | "waiting")))
}

/// Gives the text of a wake to `wake`, and says whether it did. It returns without one when the agent
/// has nothing to wait for, quits or has a newer waiter, and when `dismissed` is readable.
pub fn wait(
    ctx: &Context,
    input: &Input,
    dismissed: Option<BorrowedFd>,
    wake: impl Fn(&str) -> std::io::Result<()>,
) -> Result<bool> {
    let found = identify(ctx, input);
    let Some(conversation) = &found.caller.conversation else { return Ok(false) };
    let agent_exit = found.caller.agent.map(process::exit_of).transpose()?.flatten();
    let (terminated, own, post) = (Signals::termination()?, Process::own().id, Post::of(ctx, conversation));
    let ends: Vec<_> = agent_exit.iter().map(AsFd::as_fd).chain([terminated.as_fd()]).chain(dismissed).collect();
    let is_own = |seat: &Seat| is_for(&found.caller, seat);
    std::fs::write(&post.0, serde_json::to_vec(&own)?)?;
    bell::ring(&ctx.paths);
    let mut bell = Listener::new(&ctx.paths);
    let mut watch_for_news = || -> Result<bool> {
        while post.holder() == Some(own) && !wait::for_any(ends.iter().copied(), 0) {
            // Watches first: an ending and its notice come together.
            let is_watching = ctx.store.live_watches()?.iter().any(|watch| is_own(&watch.address.seat));
            let mut news = ctx.store.open_notices()?;
            news.retain(|notice| is_own(&notice.address.seat) && notice.address.sender.is_none());
            let in_flight = news.iter().any(|notice| notice.stage == Stage::Dispatching);
            // In a pane, what was left for the inbox may have been shown already.
            news.retain(|notice| {
                notice.stage == Stage::Pending || (notice.stage == Stage::Left && notice.address.seat.tmux.is_none())
            });
            if news.is_empty() && !is_watching && !in_flight {
                break;
            }
            if !news.is_empty() && found.agent.as_ref().is_none_or(is_idle) && hand_over(ctx, &news, &wake)? {
                return Ok(true);
            }
            bell.wait(&ends, if news.is_empty() { MINUTE } else { LOOK_AGAIN });
        }
        Ok(false)
    };
    let woke = watch_for_news();
    if post.holder() == Some(own) {
        let _ = std::fs::remove_file(&post.0);
    }
    woke
}

fn hand_over(ctx: &Context, news: &[Notice], wake: impl Fn(&str) -> std::io::Result<()>) -> Result<bool> {
    let lines = |notices: &[Notice]| notices.iter().map(|notice| notice.wake_line(true)).collect::<Vec<_>>();
    let fitting = |notices: &[Notice]| count_fitting(lines(notices).into_iter(), MAX_BYTES);
    let show = |notices: &[Notice]| if notices.is_empty() { Ok(()) } else { wake(&lines(notices).join("\n")) };
    let taken = Outcome::Taken { route: "the agent's waiting hook, to wake it", wakes: true };
    Ok(outbox::take(ctx, news, taken, fitting, show)? > 0)
}
