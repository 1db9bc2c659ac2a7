//! A file in which a `wait` finds how its watch has ended, even if the record has gone by then.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::Result;

use super::paths::Paths;
use crate::domain::name::WatchId;
use crate::domain::state::State;
use crate::domain::watch::Watch;

pub struct EndingSlot(File);

impl EndingSlot {
    /// All who wait for one arming share the file. It goes when that ends.
    pub fn open(paths: &Paths, id: WatchId) -> Result<Self> {
        let mut options = File::options();
        Ok(Self(
            options
                .read(true)
                .append(true)
                .create(true)
                .open(path_of(paths, id))?,
        ))
    }

    pub fn fill(paths: &Paths, ended: &Watch) {
        let path = path_of(paths, ended.id);
        // Usually nobody waits. Whoever misses this has the record to go by.
        if let Ok(mut file) = File::options().append(true).open(&path) {
            let _ = write!(
                file,
                "{} {}",
                ended.state,
                ended.progress.last_rc.unwrap_or(1)
            );
            let _ = fs::remove_file(path);
        }
    }

    /// The state and the last exit code.
    pub fn read(&self) -> Option<(State, i32)> {
        let mut bytes = [0; 64];
        let count = self.0.read_at(&mut bytes, 0).ok()?;
        let (state, code) = str::from_utf8(&bytes[..count]).ok()?.split_once(' ')?;
        Some((state.parse().ok()?, code.parse().ok()?))
    }

    /// For an arming that has ended without filling it.
    pub fn remove(paths: &Paths, id: WatchId) {
        let _ = fs::remove_file(path_of(paths, id));
    }
}

fn path_of(paths: &Paths, id: WatchId) -> PathBuf {
    paths.run().join(format!("ending-{id}"))
}
