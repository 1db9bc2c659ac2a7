//! Finds where a rotation has put the text that a follower has not read yet.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::generation::{birth, head, holds, open_regular};
use crate::domain::watch::Checkpoint;
use crate::sys::files::link_target;

struct Sibling {
    path: PathBuf,
    inode: u64,
    born: u64,
}

/// The regular files beside a log whose names `chosen` accepts, oldest first.
fn siblings(log: &Path, chosen: impl Fn(&str, &str) -> bool) -> Vec<Sibling> {
    let log = link_target(log);
    let (Some(folder), Some(name)) = (log.parent(), log.file_name()) else { return Vec::new() };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| {
        entry.file_name() != name && chosen(&name.to_string_lossy(), &entry.file_name().to_string_lossy())
    });
    let mut siblings: Vec<_> = named
        .filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Sibling { path: entry.path(), inode: metadata.ino(), born: birth(&metadata) })
        })
        .collect();
    siblings.sort_by_key(|sibling| sibling.born);
    siblings
}

/// `app.log.1` or `app.log-20260131`, but not `app.log.1.gz` or `app.log.err`.
fn is_rotated(log: &str, name: &str) -> bool {
    let suffix = name.strip_prefix(log).and_then(|rest| rest.strip_prefix(['.', '-', '_']));
    suffix.is_some_and(|suffix| {
        suffix.starts_with(|c: char| c.is_ascii_digit())
            && suffix.chars().all(|c| c.is_ascii_digit() || "-_.:T".contains(c))
    })
}

pub fn newest_birth(log: &Path) -> u64 {
    siblings(log, is_rotated).last().map_or(0, |sibling| sibling.born)
}

/// The file beside the log that has the checkpoint's text: the log renamed, or a copy of it.
pub fn find(log: &Path, checkpoint: &Checkpoint) -> Option<File> {
    let all = siblings(log, |_, _| true);
    let renamed = all.iter().filter(|sibling| sibling.inode == checkpoint.inode);
    // An older rotation may have the same text by chance, and so may another program's log.
    let stem = log.file_stem().unwrap_or_default().as_encoded_bytes();
    let is_copy = |sibling: &&Sibling| {
        let akin = sibling.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(stem));
        akin && checkpoint.position > 0 && sibling.born > checkpoint.read_until
    };
    let candidates = renamed.chain(all.iter().filter(is_copy));
    candidates.filter_map(|sibling| open_regular(&sibling.path).ok()).find(|file| holds(file, checkpoint))
}

/// The oldest rotated file that was made after `read_until`: a generation that came and went unseen.
pub fn next_unread(log: &Path, read_until: u64, known_inode: u64) -> Option<File> {
    let unread = siblings(log, is_rotated)
        .into_iter()
        .filter(|sibling| sibling.born > read_until && sibling.inode != known_inode);
    // A copy whose original is not truncated yet is read there.
    let is_still_in_log = |copy: &File| {
        let copied = head(copy);
        copied.is_empty() || open_regular(log).is_ok_and(|log| head(&log).starts_with(&copied))
    };
    unread.filter_map(|sibling| open_regular(&sibling.path).ok()).find(|file| !is_still_in_log(file))
}
