//! Installs and removes the meta-watch, which sweeps every minute.

use crate::app::context::Context;
use crate::app::error::Result;
use crate::domain::seat::SchedulerKind;
use crate::sys::role::Role;
use crate::sys::state::lock::Lock;
use crate::sys::systemd::meta::MetaState;
use crate::sys::{embedded, systemd};

/// With `resumes`, it also resumes what a reboot left stale. Returns what runs it.
pub fn install(ctx: &Context, resumes: bool) -> Result<SchedulerKind> {
    let scheduler = ctx.chosen_scheduler()?;
    match scheduler {
        SchedulerKind::Systemd => {
            systemd::meta::install(&ctx.paths, &ctx.manager()?, resumes)?;
            embedded::meta::remove(&ctx.paths)?;
        }
        SchedulerKind::Embedded => embedded::meta::install(&ctx.paths, resumes)?,
    }
    Ok(scheduler)
}

/// Says whether there was one to remove.
pub fn remove(ctx: &Context) -> Result<bool> {
    let was_embedded = embedded::meta::is_installed(&ctx.paths);
    embedded::meta::remove(&ctx.paths)?;
    if !systemd::meta::is_installed(&ctx.paths) {
        return Ok(was_embedded);
    }
    systemd::meta::remove(&ctx.paths, &ctx.manager()?)?;
    Ok(true)
}

pub fn state(ctx: &Context) -> Result<MetaState> {
    if embedded::meta::is_installed(&ctx.paths) {
        let is_running = embedded::meta::is_running(&ctx.paths);
        return Ok(if is_running {
            MetaState::Alive
        } else {
            MetaState::Dead
        });
    }
    if !systemd::meta::is_installed(&ctx.paths) {
        return Ok(MetaState::Absent);
    }
    Ok(systemd::meta::state(&ctx.paths, &ctx.manager()?)?)
}

/// Alerts have a process of their own, so that a command that hangs holds up nothing else.
pub fn start_alerts(ctx: &Context) -> Result<()> {
    if ctx.settings.alert.is_some() && !Lock::of_role(&ctx.paths, Role::Alert).is_held() {
        ctx.scheduler(ctx.chosen_scheduler()?)?
            .start_for_seat(Role::Alert, "all")?;
    }
    Ok(())
}
