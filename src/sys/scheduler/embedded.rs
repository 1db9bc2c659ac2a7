//! A detached supervisor for each watch, for hosts without systemd.
//!
//! A supervisor's stdin is a named pipe. That it has a reader shows that the supervisor lives,
//! and orders go through it, so no pid is ever trusted.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};

use super::supervisor::{DEADLINE_VARIABLE, INTERVAL_VARIABLE, STOP, TICK};
use super::{Job, SEAT_VARIABLE, Scheduler, Variables, environment};
use crate::domain::time::SECOND;
use crate::domain::watch::{SchedulerKind, Watch, WatchId};
use crate::sys::paths::Paths;
use crate::sys::role::Role;
use crate::sys::wait;

pub struct Embedded(pub Paths);

pub(super) fn pipe_path(paths: &Paths, id: WatchId) -> PathBuf {
    paths.run().join(format!("supervisor-{id}.pipe"))
}

pub(super) fn command(paths: &Paths, role: Role) -> Command {
    let [program, arguments @ ..] = role.arguments();
    let mut command = Command::new(&paths.exe);
    command.arg0(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl Embedded {
    fn detach(&self, role: Role, variables: Variables, stdin: Stdio) -> Result<()> {
        let mut command = command(&self.0, role);
        let variables = environment(&self.0, SchedulerKind::Embedded.word(), variables);
        command.env_clear().envs(variables).current_dir("/").stdin(stdin);
        // SAFETY: setsid is a single system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command.spawn().with_context(|| format!("cannot start {}", self.0.exe.display()))?;
        Ok(())
    }

    /// None if no supervisor reads it.
    fn pipe(&self, id: WatchId) -> Result<Option<File>> {
        match open(pipe_path(&self.0, id), OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
            Err(rustix::io::Errno::NXIO | rustix::io::Errno::NOENT) => Ok(None),
            opened => Ok(Some(opened?.into())),
        }
    }

    fn order(&self, job: &Job, order: u8) -> Result<Option<File>> {
        let pipe = self.pipe(job.id)?;
        match pipe.as_ref().map(|mut pipe| pipe.write_all(&[order])) {
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(pipe),
        }
    }
}

impl Scheduler for Embedded {
    fn schedule(&self, watch: &Watch) -> Result<()> {
        let path = pipe_path(&self.0, watch.id);
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).with_context(|| format!("cannot make {}", path.display()))?;
        let pipe = File::options().read(true).write(true).open(&path)?;
        let mut variables = Job::of(watch).variables().to_vec();
        variables.push((DEADLINE_VARIABLE, watch.spec.deadline().to_string()));
        variables.extend(watch.spec.condition().map(|condition| (INTERVAL_VARIABLE, condition.interval.to_string())));
        self.detach(Role::Supervise, variables, pipe.into())
    }

    fn kick(&self, job: &Job) -> Result<()> {
        self.order(job, TICK).map(drop)
    }

    fn retire(&self, job: &Job) -> Result<()> {
        // The supervisor ends when a tick does and the pipe has no name any more.
        let _ = fs::remove_file(pipe_path(&self.0, job.id));
        Ok(())
    }

    fn remove(&self, job: &Job) -> Result<()> {
        // The writing end reports an error once the reader is gone.
        if self.order(job, STOP)?.is_some_and(|pipe| !wait::for_any([pipe.as_fd()], 8 * SECOND)) {
            bail!("the supervisor of {} does not stop; it may be suspended", job.name);
        }
        self.retire(job)
    }

    fn running(&self, watches: &[&Watch]) -> Result<HashSet<WatchId>> {
        let running = |watch: &&Watch| self.pipe(watch.id).map(|pipe| pipe.map(|_| watch.id)).transpose();
        watches.iter().filter_map(running).collect()
    }

    fn start_courier(&self, seat: &str) -> Result<()> {
        self.detach(Role::Courier, vec![(SEAT_VARIABLE, seat.into())], Stdio::null())
    }
}
