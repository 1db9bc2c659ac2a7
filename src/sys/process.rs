//! Processes, as /proc shows them.

use std::fs;
use std::os::fd::OwnedFd;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::clock::BOOT;
use crate::domain::seat::ProcessId;

#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub comm: String,
    pub parent: i32,
    pub group: i32,
    /// The foreground group of its terminal, if it has one.
    pub foreground: Option<i32>,
}

impl Process {
    /// A zombie counts as gone.
    pub fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (comm, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').take(20).collect();
        let [state, parent, group, _, _, foreground, .., threads, _, started] = fields[..] else { return None };
        // The first thread shows as a zombie once it ends, though the others run on.
        if matches!(state, "Z" | "X") && threads == "1" {
            return None;
        }
        Some(Self {
            id: ProcessId { pid, started: started.parse().ok()?, boot: *BOOT },
            comm: comm.into(),
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            foreground: foreground.parse().ok().filter(|&group| group > 0),
        })
    }

    pub fn own() -> Self {
        Self::read(std::process::id() as i32).expect("/proc is mounted")
    }

    pub fn all() -> impl Iterator<Item = Self> {
        pids().filter_map(Self::read)
    }

    /// The members of a process group, oldest first.
    pub fn in_group(group: i32) -> Vec<Self> {
        // SAFETY: it takes and gives plain numbers. rustix's would panic on group 0, which a kernel thread has.
        let is_member = |&pid: &i32| unsafe { libc::getpgid(pid) } == group;
        let mut members: Vec<_> = pids().filter(is_member).filter_map(Self::read).collect();
        members.sort_by_key(|member| member.id.started);
        members
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Self::read(self.parent), |process| Self::read(process.parent))
    }

    pub fn arguments(&self) -> Vec<String> {
        strings(self.id.pid, "cmdline")
    }

    /// A variable as it was when the process began its program.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        strings(self.id.pid, "environ").iter().find_map(value).filter(|value| !value.is_empty())
    }
}

fn pids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn strings(pid: i32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split('\0').filter(|part| !part.is_empty()).map(String::from).collect()
}

pub fn is_alive(id: ProcessId) -> bool {
    Process::read(id.pid).is_some_and(|process| process.id == id)
}

/// A descriptor that becomes readable when just that process ends; none if it has ended.
pub fn exit_of(id: ProcessId) -> std::io::Result<Option<OwnedFd>> {
    let opened = Pid::from_raw(id.pid).map(|pid| pidfd_open(pid, PidfdFlags::empty())).transpose();
    // Checked after opening, so that the descriptor cannot be that of a later process.
    if is_alive(id) { Ok(opened?) } else { Ok(None) }
}
