//! Locks that the kernel lets go of when their holder dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::paths::Paths;

pub struct Lock(PathBuf);

/// Removes the lock's file when dropped.
pub struct Held {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub fn new(paths: &Paths, role: &str, subject: impl std::fmt::Display) -> Self {
        Self(paths.run().join(format!("{role}-{subject}.lock")))
    }

    pub fn take(&self) -> Result<Held> {
        let held = self.take_by(|file| file.lock().map_err(TryLockError::Error))?;
        Ok(held.expect("a waiting lock is never refused"))
    }

    pub fn try_take(&self) -> Result<Option<Held>> {
        self.take_by(File::try_lock)
    }

    pub fn is_held(&self) -> bool {
        File::open(&self.0).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn take_by(&self, lock: impl Fn(&File) -> Result<(), TryLockError>) -> Result<Option<Held>> {
        loop {
            let file = File::create(&self.0).with_context(|| format!("cannot write {}", self.0.display()))?;
            match lock(&file) {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            // The last holder may have removed the file after it was opened here.
            if file.metadata()?.nlink() > 0 {
                return Ok(Some(Held { path: self.0.clone(), _file: file }));
            }
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
