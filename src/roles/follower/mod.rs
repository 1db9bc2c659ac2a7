//! The process that stays for a job or a line watch, or for the wait for an exit or a path.

mod command;
mod event;
mod feed;
mod interruption;
mod job;
mod lines;
mod logs;
mod owner;
mod presence;
mod saving;

use self::event::Event;
use self::job::JobFeed;
use self::lines::LineFollower;
use crate::app::lifecycle::leftovers;
use crate::app::{Context, Error, Result};
use crate::domain::source::Source;
use crate::sys::os::process::Exit;
use crate::sys::os::signals::Signals;
use crate::sys::os::surroundings::Surroundings;
use crate::sys::scheduler::WatchRef;
use crate::sys::state::handshake::FollowerSide;

pub fn run(ctx: &Context, own: &WatchRef) -> Result<()> {
    let (mut handshake, surroundings) = FollowerSide::connect(&ctx.paths, own.id)?;
    let result = follow(ctx, own, surroundings, &mut handshake);
    if let Err(error) = &result {
        handshake.refuse(&error.to_string());
    }
    result
}

/// All that can fail at the start is done while the arming command still waits to report it.
fn follow(
    ctx: &Context,
    own: &WatchRef,
    surroundings: Surroundings,
    handshake: &mut FollowerSide,
) -> Result<()> {
    let termination = &Signals::termination()?;
    let Some(watch) = &ctx.store.armed_watch(own.id)? else {
        return Err(Error::NoSuchWatch(own.name.clone()));
    };
    let event = match &watch.spec.source {
        Source::Exit(process) => Event::Exit(Exit::of(*process)?),
        Source::Path(path) => Event::path(path.clone()),
        Source::Lines(lines) => {
            let mut feed = logs::open(watch, lines, surroundings)?;
            let follower = LineFollower::new(ctx, watch, &lines.search, &mut *feed)?;
            handshake.confirm();
            return follower.follow(termination);
        }
        Source::Job(job) => {
            let mut feed = JobFeed::start(ctx, watch, job, surroundings)?;
            let follower = LineFollower::new(ctx, watch, &job.search, &mut feed)?;
            handshake.confirm();
            follower.follow(termination)?;
            leftovers::remove(ctx);
            feed.stay_for_survivors(ctx, watch, termination);
            return Ok(());
        }
        Source::Condition(_) | Source::Message(_) => {
            return Err(Error::Refused("it needs no follower".into()));
        }
    };
    handshake.confirm();
    event.wait(ctx, watch, termination)
}
