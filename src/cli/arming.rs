//! What `start` and `add` have in common.

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::output;
use crate::app::Context;
use crate::app::arm::{self, Naming, Request};
use crate::app::seats::{self, Resolved, Wish};
use crate::domain::notice::Class;
use crate::domain::seat::Address;
use crate::domain::time::{DAY, Millis};
use crate::domain::watch::{Checkpoint, SchedulerKind, Source, Spec, Watch};
use crate::sys::{clock, codex, environment, scheduler};

const MAX_MESSAGE_BYTES: usize = 4 << 10;
const MAX_TEXT_BYTES: usize = 64 << 10;
pub const MAX_SPAN: Millis = 30 * DAY;

#[derive(Args)]
pub struct SeatArgs {
    /// Who is told: an exact session name, session:window.pane or a pane id [default: the caller's pane]
    #[arg(long, value_name = "S", help_heading = "Seat")]
    pub session: Option<String>,
    /// The tmux server: a name as for `tmux -L`, or a path [default: MOSAIC_TMUX_SOCKET, else the only one with the session]
    #[arg(long, value_name = "K", help_heading = "Seat")]
    pub socket: Option<String>,
}

#[derive(Args)]
pub struct Arming {
    /// A label for the receiver: actionable, reaction, human, digest or terminal-log
    #[arg(long, value_name = "C", default_value = "actionable")]
    class: Class,
    /// Send no notice at the deadline
    #[arg(long)]
    quiet_timeout: bool,
    /// Stop a watch of this name first, and retract its undelivered notices
    #[arg(long)]
    replace: bool,
    /// Print the watch as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    seat: SeatArgs,
    /// A program that delivers notices, or `builtin` [default: MOSAIC_AGENT_SEND, else the setting]
    #[arg(long, value_name = "PATH", help_heading = "Seat")]
    sender: Option<String>,
}

pub struct Plan {
    pub naming: Naming,
    pub source: Source,
    pub message: String,
    pub timeout: Millis,
    pub checkpoint: Option<Checkpoint>,
}

/// A context for arming, for which the settings must be sound.
pub fn context() -> Result<Context> {
    if codex::is_in_sandbox() {
        bail!(
            "Codex's sandbox blocks what a watch needs, so approval is needed: run this command again with escalated permissions"
        );
    }
    let ctx = Context::open()?;
    ctx.check_settings().map(|()| ctx)
}

pub fn check_text(option: &str, text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "{option} is empty; give it a value");
    ensure!(text.len() <= MAX_TEXT_BYTES, "{option} is over 64 KiB; shorten it, or put a long command in a script");
    Ok(())
}

pub fn check_span(option: &str, span: Millis) -> Result<()> {
    ensure!(span > 0, "{option} cannot be zero, as nothing waits forever; give a duration such as 5m");
    ensure!(span <= MAX_SPAN, "{option} is over the ceiling of 30 days; give a shorter one");
    Ok(())
}

impl Arming {
    /// `check` is a slow check of the plan, which runs beside the others.
    pub fn arm(&self, ctx: &mut Context, plan: Plan, check: impl FnOnce() -> Result<()> + Send) -> Result<Watch> {
        let Plan { naming, mut source, message, timeout, checkpoint } = plan;
        check_span("--timeout", timeout)?;
        ensure!(
            message.len() <= MAX_MESSAGE_BYTES,
            "--message is over 4 KiB; put the details in a file, and name that"
        );
        check_text("--message", &message)?;
        let sender = seats::choose_sender(ctx, self.sender.as_deref())?;
        let (env, profiles) = (environment::of_caller(&ctx.paths), ctx.profiles());
        let SeatArgs { session, socket } = &self.seat;
        let wish = Wish { session: session.as_deref(), socket: socket.as_deref(), may_be_missing: sender.is_some() };
        // Each of the three waits for another process.
        let (checked, resolved, scheduler) = std::thread::scope(|scope| {
            let (checked, resolved) = (scope.spawn(check), scope.spawn(|| seats::resolve(&wish, &env, profiles)));
            let scheduler = ctx.chosen_scheduler().and_then(|kind| ctx.scheduler(kind).map(|_| kind));
            (checked.join().expect("no panic"), resolved.join().expect("no panic"), scheduler)
        });
        let ((), Resolved { seat, caller, warning }, scheduler) = (checked?, resolved?, scheduler?);
        if let Source::Lines(lines) = &mut source {
            lines.owner = caller.agent.filter(|_| caller.sits_at(&seat));
        }
        let (class, quiet_timeout) = (self.class, self.quiet_timeout);
        let spec = Spec { source, message, class, armed_at: clock::now(), timeout, quiet_timeout };
        let address = Address { seat, sender, scheduler, env };
        let watch = arm::arm(ctx, Request { naming, replace: self.replace, spec, address, checkpoint })?;
        let at_logout = scheduler::logout_warning().filter(|_| scheduler == SchedulerKind::Systemd);
        warning.as_deref().into_iter().chain(at_logout).for_each(output::warn);
        Ok(watch)
    }

    pub fn report(&self, watch: &Watch, remarks: &[&str]) -> Result<()> {
        if self.json {
            return output::json(&super::view::WatchView::of(watch, &[]));
        }
        let deadline = output::local_time(watch.spec.deadline());
        let started = format!("started watcher {} ({}, deadline {deadline})", watch.name, watch.summary());
        let seat = &watch.address.seat;
        let whereabouts = match (&seat.tmux, &seat.conversation) {
            (Some(_), _) => None,
            (None, Some(_)) => Some(
                "No tmux pane was found, so the seat is this conversation; `agent-watch setup` installs the hooks that reach it.",
            ),
            (None, None) => Some(
                "No tmux pane or agent was found, so the seat is the shared inbox; read it with `agent-watch inbox --wait 1h`.",
            ),
        };
        output::lines([started.as_str()].into_iter().chain(whereabouts).chain(remarks.iter().copied()))
    }
}
