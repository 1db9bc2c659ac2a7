//! The hook that waits beside an idle agent, and wakes it without keystrokes.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use anyhow::Result;

use super::hook::{Input, MAX_BYTES, identify, is_for};
use super::{Context, outbox};
use crate::domain::digest::Digest;
use crate::domain::message::count_fitting;
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::seat::{Conversation, ProcessId, Seat};
use crate::domain::time::{MINUTE, Millis, SECOND};
use crate::sys::agents::Agent;
use crate::sys::bell::{self, Listener};
use crate::sys::clock;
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
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }
}

/// How many wakes in a row came just after the turn before.
///
/// Claude Code takes more than eight within two seconds of their hook's start for a loop, and then starts
/// no turn until a person types. So before that, one wake waits.
struct Streak(PathBuf);

impl Streak {
    const PREFIX: &str = "quick-wakes-";
    const LONGEST: u32 = 6;
    const QUICK: Millis = 3 * SECOND;

    fn of(ctx: &Context, agent: &Agent) -> Option<Self> {
        let file = format!("{}{}", Self::PREFIX, agent.process.id.pid);
        (agent.profile.name == "claude").then(|| Self(ctx.paths.run().join(file)))
    }

    fn length(&self) -> u32 {
        fs::read_to_string(&self.0).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    fn allows(&self, idle_for: Millis) -> bool {
        idle_for >= Self::QUICK || self.length() < Self::LONGEST
    }

    /// A typed prompt ends it. A hook's wake comes as a task's notification.
    fn see(&self, prompt: Option<&str>) {
        if prompt.is_some_and(|prompt| !prompt.contains("<task-notification>")) {
            let _ = fs::remove_file(&self.0);
        }
    }

    fn count(&self, idle_for: Millis) {
        let _ = match idle_for < Self::QUICK {
            true => fs::write(&self.0, (self.length() + 1).to_string()),
            false => fs::remove_file(&self.0),
        };
        // An agent that quits with no waiter leaves its file.
        for entry in self.0.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| name.strip_prefix(Self::PREFIX)?.parse().ok());
            if pid.is_some_and(|pid| Process::read(pid).is_none()) {
                let _ = fs::remove_file(entry.path());
            }
        }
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
    fs::write(&post.0, serde_json::to_vec(&own)?)?;
    bell::ring(&ctx.paths);
    let mut bell = Listener::new(&ctx.paths);
    let (streak, mut idle_since) =
        (found.agent.as_ref().and_then(|agent| Streak::of(ctx, agent)), Some(clock::awake()));
    streak.iter().for_each(|streak| streak.see(input.prompt.as_deref()));
    let mut watch_for_news = || -> Result<bool> {
        while post.holder() == Some(own) && !wait::for_any(ends.iter().copied(), 0) {
            // Watches first: an ending and its notice come together.
            let is_watching = ctx.store.live_watches()?.iter().any(|watch| is_own(&watch.address.seat));
            let mut news = outbox::open_notices(ctx)?;
            news.retain(|notice| is_own(&notice.address.seat) && notice.address.sender.is_none());
            let in_flight = news.iter().any(|notice| notice.stage == Stage::Dispatching);
            // In a pane, what was left for the inbox may have been shown already.
            news.retain(|notice| {
                notice.stage == Stage::Pending || (notice.stage == Stage::Left && notice.address.seat.tmux.is_none())
            });
            if news.is_empty() && !is_watching && !in_flight {
                break;
            }
            if !news.is_empty() && !found.agent.as_ref().is_none_or(is_idle) {
                idle_since = None;
            } else if !news.is_empty() && !in_flight {
                let idle_for = clock::awake() - *idle_since.get_or_insert_with(clock::awake);
                if streak.iter().all(|streak| streak.allows(idle_for)) && hand_over(ctx, &news, &wake)? {
                    streak.iter().for_each(|streak| streak.count(idle_for));
                    return Ok(true);
                }
            }
            bell.wait(&ends, if news.is_empty() { MINUTE } else { LOOK_AGAIN });
        }
        Ok(false)
    };
    let woke = watch_for_news();
    if post.holder() == Some(own) {
        let _ = fs::remove_file(&post.0);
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
