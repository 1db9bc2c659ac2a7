//! The embedded scheduler's stand-in for a timer and a cgroup. It never opens the store.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::embedded::{command, pipe_path};
use super::{Job, given};
use crate::domain::time::{DAY, MINUTE, Millis, SECOND};
use crate::sys::paths::Paths;
use crate::sys::role::Role;
use crate::sys::wait::{self, Signals};
use crate::sys::{clock, reaper};

pub(super) const INTERVAL_VARIABLE: &str = "AGENT_WATCH_INTERVAL";
pub(super) const DEADLINE_VARIABLE: &str = "AGENT_WATCH_DEADLINE";
pub(super) const TICK: u8 = b't';
pub(super) const STOP: u8 = b's';

struct Supervisor<'a> {
    paths: &'a Paths,
    orders: File,
    terminated: Signals,
    stopping: bool,
    tick_wanted: bool,
}

pub fn run(paths: &Paths) -> Result<()> {
    let (job, deadline) = (Job::own()?, given::<Millis>(DEADLINE_VARIABLE)?);
    reaper::adopt_orphans()?;
    let orders = std::io::stdin().as_fd().try_clone_to_owned()?.into();
    let mut supervisor =
        Supervisor { paths, orders, terminated: Signals::termination()?, stopping: false, tick_wanted: false };
    match given(INTERVAL_VARIABLE) {
        Ok(interval) => supervisor.tick_every(interval, deadline),
        Err(_) => supervisor.work(Role::Follow),
    }
    if !supervisor.is_retired() {
        fs::remove_file(pipe_path(paths, job.id))?;
    }
    Ok(())
}

impl Supervisor<'_> {
    fn is_retired(&self) -> bool {
        self.orders.metadata().is_ok_and(|pipe| pipe.nlink() == 0)
    }

    fn tick_every(&mut self, interval: Millis, deadline: Millis) {
        // Ticks that cannot end the watch, with the program deleted or the store damaged, stop in the end.
        while !self.stopping && clock::now() < deadline + DAY {
            let began = clock::now();
            self.tick_wanted = false;
            self.work(Role::Tick);
            if self.is_retired() {
                return;
            }
            let due = clock::awake() + interval;
            let left = || (due - clock::awake()).min(if began < deadline { deadline - clock::now() } else { interval });
            while !self.stopping && !self.tick_wanted && left() > 0 {
                // In short naps, as the deadline is a time of day and the machine may be suspended.
                self.listen(None, left().min(MINUTE));
            }
        }
    }

    /// Runs one worker to its end, and kills all that it leaves.
    fn work(&mut self, role: Role) {
        let worker = command(self.paths, role).spawn().ok();
        let exit = worker.and_then(|worker| pidfd_open(Pid::from_child(&worker), PidfdFlags::empty()).ok());
        if let Some(exit) = exit {
            while !self.stopping && !wait::is_ready(&exit) {
                self.listen(Some(&exit), MINUTE);
            }
            let _ = pidfd_send_signal(&exit, Signal::TERM);
            clock::within(5 * SECOND, || wait::is_ready(&exit));
        }
        reaper::kill_descendants();
    }

    fn listen(&mut self, exit: Option<&OwnedFd>, limit: Millis) {
        let fds = [self.orders.as_fd(), self.terminated.as_fd()];
        wait::for_any(fds.into_iter().chain(exit.map(AsFd::as_fd)), limit);
        let mut orders = [0; 64];
        if wait::is_ready(&self.orders) {
            let _ = self.orders.read(&mut orders);
        }
        self.tick_wanted |= orders.contains(&TICK);
        self.stopping |= orders.contains(&STOP) || wait::is_ready(&self.terminated);
    }
}

/// Makes a worker of the embedded scheduler behave as a unit's would.
pub fn detach_worker(role: Role) -> Result<()> {
    if matches!(role, Role::Tick | Role::Follow) {
        // If its supervisor is killed it winds down, so that a stale watch has no processes.
        return Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?);
    }
    // A pipe or a lock that the caller leaked would otherwise stay open for as long as the watch.
    let entries = fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2 && fs::read_link(format!("/proc/self/fd/{fd}")).is_ok()) {
        // SAFETY: it is open, and this process has only just begun, so nothing in it owns the descriptor.
        unsafe { rustix::io::close(fd) };
    }
    Ok(())
}
