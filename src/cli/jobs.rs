//! What schedulers run. It is no part of the command line, and takes its data from variables.

use anyhow::{Error, Result};

use crate::app::sweep::{self, Mode};
use crate::app::{Context, courier, follow, tick};
use crate::domain::watch::SchedulerKind;
use crate::sys::meta;
use crate::sys::paths::Paths;
use crate::sys::role::Role;
use crate::sys::scheduler::{Job, SCHEDULER_VARIABLE, SEAT_VARIABLE, given, supervisor};

pub fn run(role: &str) -> Result<()> {
    let role = role.parse().map_err(Error::msg)?;
    if given(SCHEDULER_VARIABLE).is_ok_and(|kind: SchedulerKind| kind == SchedulerKind::Embedded) {
        supervisor::detach_worker(role)?;
    }
    match role {
        Role::Supervise => supervisor::run(&Paths::find()?),
        Role::Tick => tick::run(&Context::open()?, &Job::own()?),
        Role::Follow => follow::run(&Context::open()?, &Job::own()?),
        Role::Courier => courier::run(&Context::open()?, &given::<String>(SEAT_VARIABLE)?),
        Role::Sweep => {
            let ctx = Context::open()?;
            sweep::survey(&ctx, Mode::Mend)?.trouble.map_or_else(|| meta::beat(&ctx.paths), Err)
        }
    }
}
