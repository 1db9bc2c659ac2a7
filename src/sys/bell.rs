//! Tells processes that wait for a notice to look at the store, so that they need not poll it.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use inotify::WatchMask;

use super::paths::Paths;
use super::wait::{self, Changes};
use crate::domain::time::{Millis, SECOND};

/// In case a writer was killed between its commit and its ring.
const LOOK_ANYWAY: Millis = 10 * SECOND;
const WITHOUT_INOTIFY: Millis = 250;

fn path(paths: &Paths) -> PathBuf {
    paths.run().join("bell")
}

pub fn ring(paths: &Paths) {
    let _ = File::create(path(paths));
}

pub struct Listener {
    path: PathBuf,
    changes: Changes,
    hears: bool,
}

impl Listener {
    pub fn new(paths: &Paths) -> Self {
        let _ = File::create_new(path(paths));
        let mut listener = Self { path: path(paths), changes: Changes::new(), hears: false };
        listener.listen();
        listener
    }

    fn listen(&mut self) {
        self.hears = self.changes.watch([(self.path.as_path(), WatchMask::CLOSE_WRITE)]);
    }

    /// Returns after a ring since the last call, when one of `others` is ready, or after `limit`.
    pub fn wait(&mut self, others: &[BorrowedFd], limit: Millis) {
        let longest = if self.hears { LOOK_ANYWAY } else { WITHOUT_INOTIFY };
        wait::for_any(others.iter().copied().chain(self.changes.fd()), limit.min(longest));
        self.listen();
    }
}
