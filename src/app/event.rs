//! Waits for a process to exit or a path to appear.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;
use inotify::WatchMask;

use super::insist::insist;
use super::{Context, courier, outbox};
use crate::domain::seat::ProcessId;
use crate::domain::time::{Millis, SECOND};
use crate::domain::watch::{Ending, State, Watch};
use crate::sys::files::link_target;
use crate::sys::wait::{self, Changes, Signals};
use crate::sys::{clock, process};

/// A deadline is a time of day, the machine may be suspended, and a `stop` may die half way.
const LONGEST_NAP: Millis = 10 * SECOND;
const WITHOUT_INOTIFY: Millis = 80;

pub enum Event {
    /// None if it has ended already.
    Exit(Option<OwnedFd>),
    Path {
        path: PathBuf,
        changes: Changes,
        heard: bool,
    },
}

/// The folders in which a change could make the path appear, also by way of symbolic links.
fn folders_on_the_way(path: &Path) -> Vec<PathBuf> {
    let targets = path.ancestors().map(link_target);
    let mut folders: Vec<_> =
        targets.flat_map(|target| target.ancestors().skip(1).map(PathBuf::from).collect::<Vec<_>>()).collect();
    folders.sort();
    folders.dedup();
    folders.retain(|folder| rustix::fs::access(folder, rustix::fs::Access::READ_OK).is_ok());
    folders
}

impl Event {
    pub fn exit_of(process: ProcessId) -> Result<Self> {
        Ok(Self::Exit(process::exit_of(process)?))
    }

    pub fn path(path: &Path) -> Self {
        Self::Path { path: path.into(), changes: Changes::new(), heard: false }
    }

    /// If not, `fd` becomes readable when it may have.
    fn has_happened(&mut self) -> Option<&'static str> {
        match self {
            Self::Exit(exit) => exit.as_ref().is_none_or(wait::is_ready).then_some("the process has exited"),
            Self::Path { path, changes, heard } => loop {
                let folders = folders_on_the_way(path);
                *heard = changes
                    .watch(folders.iter().map(|folder| (folder.as_path(), WatchMask::CREATE | WatchMask::MOVED_TO)));
                if folders == folders_on_the_way(path) {
                    break path.exists().then_some("the path exists");
                }
            },
        }
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Exit(exit) => exit.as_ref().map(AsFd::as_fd),
            Self::Path { changes, .. } => changes.fd(),
        }
    }

    pub fn wait(mut self, ctx: &Context, watch: &Watch, terminated: &Signals) -> Result<()> {
        let mut check_record_at = clock::awake() + LONGEST_NAP;
        let ending = loop {
            let left = watch.spec.deadline() - clock::now();
            if let Some(why) = self.has_happened() {
                break Ending { state: State::Met, why: why.into(), notice: Some(watch.spec.met()) };
            } else if left <= 0 {
                break watch.spec.timed_out();
            }
            let nap = if matches!(self, Self::Path { heard: false, .. }) { WITHOUT_INOTIFY } else { LONGEST_NAP };
            wait::for_any(self.fd().into_iter().chain([terminated.as_fd()]), left.min(nap));
            if wait::is_ready(terminated) {
                return Ok(());
            }
            if clock::awake() >= check_record_at {
                check_record_at = clock::awake() + LONGEST_NAP;
                if ctx.store.armed_watch(watch.id)?.is_none() {
                    return Ok(());
                }
            }
        };
        let end = || match ctx.store.armed_watch(watch.id)? {
            Some(mut watch) => outbox::end(ctx, &mut watch, ending.clone()),
            None => Ok(None),
        };
        let notice = insist(terminated, || ctx.store.write(end))?;
        courier::announce_or_carry(ctx, notice.as_ref())
    }
}
