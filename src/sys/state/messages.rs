//! Files for the messages of `send` that no wake can carry whole.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::paths::Paths;
use crate::domain::digest::Digest;
use crate::domain::time::DAY;
use crate::sys::os::files;

const KEPT_FOR: Duration = DAY.saturating_mul(7);

/// Returns the file's path. This also removes the files that have had their time.
pub fn save(paths: &Paths, text: &str) -> Result<PathBuf> {
    let folder = paths.state().join("messages");
    for entry in files::entries(&folder) {
        let modified = entry.metadata().and_then(|file| file.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            // Another sender may be removing it too.
            let _ = fs::remove_file(entry.path());
        }
    }
    let path = folder.join(format!("{}.txt", Digest::of(text)));
    files::replace_text(&path, text)?;
    Ok(path)
}
