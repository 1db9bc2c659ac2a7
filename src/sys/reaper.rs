//! Leaves no descendant behind, however it detached itself.

use std::collections::HashMap;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, set_child_subreaper, wait};

use super::clock;
use super::process::Process;
use super::role::Role;
use crate::domain::time::{Millis, SECOND};

/// Makes orphaned descendants children of this process, where they can be found.
pub fn adopt_orphans() -> std::io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Collects the children that have ended. Says whether any is left.
pub fn reap(mut ended: impl FnMut(Pid, WaitStatus)) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => ended(pid, status),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn descendants() -> Vec<Pid> {
    if !reap(|_, _| ()) {
        return Vec::new();
    }
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    Process::all().for_each(|process| children.entry(process.parent).or_default().push(process));
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id() as i32]);
    while let Some(parent) = parents.pop() {
        let own = children.remove(&parent).unwrap_or_default();
        for child in own.iter().filter(|child| !Role::outlives_its_starter(&child.arguments())) {
            parents.push(child.id.pid);
            found.extend(Pid::from_raw(child.id.pid));
        }
    }
    found
}

/// Says whether there was nothing to signal.
fn signal_all(signal: Signal) -> bool {
    let found = descendants();
    for &pid in &found {
        let _ = kill_process(pid, signal);
    }
    found.is_empty()
}

pub fn kill_descendants() {
    // Again and again, as one may fork meanwhile; not forever, as one may be stuck in the kernel.
    clock::within(2 * SECOND, || signal_all(Signal::KILL));
}

/// TERM, and KILL after `grace`. `meanwhile` runs while they wind down.
pub fn end_descendants(grace: Millis, mut meanwhile: impl FnMut()) {
    if !signal_all(Signal::TERM) {
        clock::within(grace, || {
            meanwhile();
            descendants().is_empty()
        });
        kill_descendants();
    }
}
