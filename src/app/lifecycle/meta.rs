//! Installs and removes the meta-watch.

use crate::app::context::Context;
use crate::app::error::{Result, refuse};
use crate::domain::seat::SchedulerKind;
use crate::sys::systemd::meta;

/// With `resumes`, it also resumes what a reboot left stale.
pub fn install(ctx: &mut Context, resumes: bool) -> Result<()> {
    if ctx.chosen_scheduler()? != SchedulerKind::Systemd {
        refuse!(
            "the meta-watch needs systemd; \
             with the embedded scheduler, run `agent-watch status` from cron"
        );
    }
    let manager = ctx.manager()?;
    ctx.paths.make_state_folder()?;
    Ok(meta::install(&ctx.paths, &manager, resumes)?)
}

/// Says whether there was one to remove.
pub fn remove(ctx: &Context) -> Result<bool> {
    if !meta::is_installed(&ctx.paths) {
        return Ok(false);
    }
    meta::remove(&ctx.paths, &ctx.manager()?)?;
    Ok(true)
}
