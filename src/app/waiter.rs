//! The hook that waits beside an idle agent, and wakes it without keystrokes.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;

use super::hook::{Input, MAX_BYTES, identify, is_for};
use super::{Context, outbox, pickup};
use crate::domain::message::count_fitting;
use crate::domain::notice::{Notice, Outcome, Stage};
use crate::domain::seat::Seat;
use crate::domain::time::{MINUTE, Millis};
use crate::sys::bell::{self, Listener};
use crate::sys::claude::{self, Streak};
use crate::sys::post::Post;
use crate::sys::wait::{self, Signals};
use crate::sys::{clock, process};

const LOOK_AGAIN: Millis = 100;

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
    let (terminated, post) = (Signals::termination()?, Post::of(&ctx.paths, conversation));
    let ends: Vec<_> = agent_exit.iter().map(AsFd::as_fd).chain([terminated.as_fd()]).chain(dismissed).collect();
    let is_own = |seat: &Seat| is_for(&found.caller, seat);
    post.take_over()?;
    bell::ring(&ctx.paths);
    let mut bell = Listener::new(&ctx.paths);
    let (streak, mut idle_since) =
        (found.agent.as_ref().and_then(|agent| Streak::of(&ctx.paths, agent)), Some(clock::awake()));
    streak.iter().for_each(|streak| streak.see(input.prompt.as_deref()));
    let mut watch_for_news = || -> Result<bool> {
        while post.is_own() && !wait::for_any(ends.iter().copied(), 0) {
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
            if !news.is_empty() && !found.agent.as_ref().is_none_or(claude::is_idle) {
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
    post.leave();
    woke
}

fn hand_over(ctx: &Context, news: &[Notice], wake: impl Fn(&str) -> std::io::Result<()>) -> Result<bool> {
    let lines = |notices: &[Notice]| notices.iter().map(|notice| notice.wake_line(true)).collect::<Vec<_>>();
    let fitting = |notices: &[Notice]| count_fitting(lines(notices).into_iter(), MAX_BYTES);
    let show = |notices: &[Notice]| if notices.is_empty() { Ok(()) } else { wake(&lines(notices).join("\n")) };
    let taken = Outcome::Taken { route: "the agent's waiting hook, to wake it", wakes: true };
    Ok(pickup::take(ctx, news, taken, fitting, show)? > 0)
}
