//! Removes the files that belong to a watch: a job's log with its record, and secrets at its ending.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Context as _;

use crate::app::context::Context;
use crate::app::error::Result;
use crate::sys::os::files;
use crate::sys::state::lock::Lock;
use crate::sys::state::paths::job_of_log;
use crate::sys::state::secrets::Secrets;

/// Whatever cannot be removed now is tried again by the next caller.
pub fn remove(ctx: &Context) {
    // The files may belong to a store that has been made since this one was opened.
    if ctx.store.is_stand_in() || ctx.store.is_discarded() {
        return;
    }
    ctx.record_failure("erasing secrets", erase_secrets(ctx));
    ctx.record_failure("removing a job's log", remove_job_logs(ctx));
}

fn erase_secrets(ctx: &Context) -> Result<()> {
    let secrets = Secrets::of(&ctx.paths);
    for name in secrets.watches() {
        // Whoever holds the name may be arming it, and calls this function afterwards.
        let Some(_lock) = Lock::on_name(&ctx.paths, &name).try_take()? else {
            continue;
        };
        let is_needed = ctx
            .store
            .watch_named(&name)?
            .is_some_and(|watch| !watch.state.has_ended() && !watch.spec.secret_names().is_empty());
        if !is_needed {
            remove_file(&secrets.file(&name))?;
        }
    }
    Ok(())
}

fn remove_job_logs(ctx: &Context) -> Result<()> {
    // A log is made after its record, so one without a record will never get one.
    for entry in files::entries(&ctx.paths.job_logs()) {
        if let Some(id) = job_of_log(&entry.path())
            && !ctx.store.has_watch(id)?
        {
            remove_file(&entry.path())?;
        }
    }
    Ok(())
}

fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => Ok(result.with_context(|| format!("cannot remove {}", path.display()))?),
    }
}
