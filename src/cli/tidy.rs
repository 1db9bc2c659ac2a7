//! `poke`, `stop`, `clear` and `resume`.

use anyhow::{Result, ensure};
use clap::Args;

use super::output;
use crate::app::inbox::Scope;
use crate::app::sweep::{self, Mode};
use crate::app::{Context, arm, poke, stop};
use crate::domain::name::Name;
use crate::domain::text::counted;
use crate::domain::watch::{Kind, State};

/// Run a tick of a condition now, as from a git hook or a webhook
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch poke ci-green")]
pub struct Poke {
    /// The condition watch
    name: Name,
}

impl Poke {
    pub fn run(self, ctx: &Context) -> Result<()> {
        poke::run(ctx, &self.name)?;
        output::line(format!("poked {}", self.name))
    }
}

/// Retire watches, end their processes, and retract their undelivered notices
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch stop ci-green server-log")]
pub struct Stop {
    /// The watches
    #[arg(required = true, value_name = "NAME")]
    names: Vec<Name>,
}

impl Stop {
    pub fn run(self, ctx: &Context) -> Result<()> {
        self.names.iter().try_for_each(|name| ctx.watch_named(name).map(drop))?;
        self.names.iter().try_for_each(|name| output::line(stop_one(ctx, name)?))
    }
}

pub fn stop_one(ctx: &Context, name: &Name) -> Result<String> {
    Ok(match stop::stop(ctx, name)? {
        (watch, 0) if watch.state.has_ended() => format!("{name} had already ended ({})", watch.state),
        (_, 0) => format!("stopped {name}"),
        (_, count) => format!("stopped {name}, and retracted {}", counted(count as u64, "notice", "notices")),
    })
}

/// Forget ended watches and their matches; unread notices stay
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch clear all")]
pub struct Clear {
    /// Stop the live ones first
    #[arg(value_parser = ["all"], value_name = "all", hide_possible_values = true)]
    all: Option<String>,
    /// Those of every seat, also when called from one
    #[arg(long)]
    all_seats: bool,
}

impl Clear {
    pub fn run(self, ctx: &Context) -> Result<()> {
        output::line(clear(ctx, &Scope::widest(ctx, self.all_seats), self.all.is_some())?)
    }
}

pub fn clear(ctx: &Context, scope: &Scope, live_too: bool) -> Result<String> {
    let count = stop::clear(ctx, |watch| scope.covers(&watch.address.seat), live_too)?;
    Ok(format!("cleared {}", counted(count as u64, "watch", "watches")))
}

/// Arm stale condition and file watches again, to their old deadline, as after a reboot
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch resume")]
pub struct Resume {
    /// Only these [default: every stale watch]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
}

impl Resume {
    pub fn run(self, ctx: &Context) -> Result<()> {
        self.names.iter().try_for_each(|name| ctx.watch_named(name).map(drop))?;
        let mut survey = sweep::survey(ctx, Mode::ReadOnly)?;
        survey.trouble.map_or(Ok(()), Err)?;
        survey
            .watches
            .retain(|watch| watch.state == State::Stale && (self.names.is_empty() || self.names.contains(&watch.name)));
        if survey.watches.is_empty() {
            return output::line("nothing is stale");
        }
        let mut failures = 0;
        for watch in &survey.watches {
            let name = &watch.name;
            match (watch.spec.kind() != Kind::Command).then(|| arm::resume(ctx, name)) {
                None => output::line(format!(
                    "skipped {name}: a command is never run a second time; add it anew, or stop it"
                ))?,
                Some(Ok(true)) => output::line(format!("resumed {name}"))?,
                Some(Ok(false)) => {}
                Some(Err(error)) => {
                    output::complain(&format!("cannot resume {name}: {error:#}"));
                    failures += 1;
                }
            }
        }
        ensure!(failures == 0, "{} stale; see `agent-watch doctor`", counted(failures, "watch stays", "watches stay"));
        Ok(())
    }
}
