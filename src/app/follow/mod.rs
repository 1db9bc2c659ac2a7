//! The process that stays for a line watch or an event wait.

mod ledger;
mod lines;
mod presence;
mod reader;

use anyhow::{Context as _, Result, bail};

use self::lines::Follower;
use super::Context;
use super::event::Event;
use crate::domain::watch::{Source, Watch};
use crate::sys::handshake;
use crate::sys::scheduler::Job;
use crate::sys::wait::Signals;

enum Work<'a> {
    Event(Event, Box<Watch>),
    Lines(Box<Follower<'a>>),
}

pub fn run(ctx: &Context, job: &Job) -> Result<()> {
    let (work, terminated) = handshake::visit(&ctx.paths, job.id, |variables| {
        let terminated = Signals::termination()?;
        let watch = ctx.store.armed_watch(job.id)?.context("the watch is not in the store")?;
        let work = match watch.spec.source.clone() {
            Source::Exit(process) => Work::Event(Event::exit_of(process)?, watch.into()),
            Source::Path(path) => Work::Event(Event::path(&path), watch.into()),
            Source::Lines(lines) => Work::Lines(Follower::start(ctx, watch, lines, variables)?.into()),
            Source::Probe(_) => bail!("a condition has no follower"),
        };
        Ok((work, terminated))
    })?;
    match work {
        Work::Event(event, watch) => event.wait(ctx, &watch, &terminated),
        Work::Lines(follower) => follower.follow(&terminated),
    }
}
