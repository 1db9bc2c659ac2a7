//! A log, followed by its name through rotation and truncation.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use inotify::WatchMask;

use super::generation::{BUFFER_BYTES, Generation, holds, open_regular};
use super::scout::Scout;
use super::{Sink, framer, rotation};
use crate::domain::framer::BLOCK_BYTES;
use crate::domain::time::{Millis, SECOND};
use crate::domain::watch::{Checkpoint, Lines};
use crate::sys::clock;
use crate::sys::files::link_target;
use crate::sys::wait::Changes;

/// How long a replaced file is still read: its writers do not all reopen the log at once.
const LINGER: Millis = 5 * SECOND;

pub struct FileSource {
    path: PathBuf,
    lines: Lines,
    current: Option<Generation>,
    replaced: Option<(Generation, Millis)>,
    /// Rotated files made after this time have not been read.
    read_until: u64,
    buffer: Vec<u8>,
    changes: Changes,
}

impl FileSource {
    /// Where a new watch starts. With `retry`, a missing file is read from its start once it is there.
    pub fn first_checkpoint(path: &Path, lines: &Lines, from_start: bool, retry: bool) -> Result<Checkpoint> {
        let read_until = rotation::newest_birth(path);
        let file = match open_regular(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && retry => {
                return Ok(Checkpoint { read_until, ..Checkpoint::default() });
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                anyhow::bail!("{} does not exist; to wait for it, add --retry", path.display())
            }
            opened => opened.with_context(|| format!("cannot follow {}", path.display()))?,
        };
        let position = if from_start { 0 } else { file.metadata()?.len() };
        Ok(Generation::new(file, framer(lines), position, false)?.checkpoint(read_until))
    }

    pub fn open(path: &Path, lines: &Lines, checkpoint: &Checkpoint) -> Result<Self> {
        let is_same = |file: &File| file.metadata().is_ok_and(|metadata| metadata.ino() == checkpoint.inode);
        let unmoved = open_regular(path).ok().filter(|file| is_same(file) && holds(file, checkpoint));
        // A file system may number its files anew at each mount.
        let renumbered = || open_regular(path).ok().filter(|file| checkpoint.position > 0 && holds(file, checkpoint));
        let found = unmoved.or_else(|| rotation::find(path, checkpoint)).or_else(renumbered);
        let line_start = checkpoint.position - checkpoint.unfinished;
        Ok(Self {
            current: found
                .map(|file| Generation::new(file, framer(lines), line_start, checkpoint.after_cr))
                .transpose()?,
            replaced: None,
            read_until: checkpoint.read_until,
            path: path.into(),
            lines: lines.clone(),
            buffer: vec![0; BUFFER_BYTES],
            changes: Changes::new(),
        })
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let nowhere = Checkpoint { read_until: self.read_until, ..Checkpoint::default() };
        self.current.as_ref().map_or(nowhere, |current| current.checkpoint(self.read_until))
    }

    /// How many bytes of the open file are still to be read.
    pub fn backlog(&self) -> u64 {
        self.current.as_ref().map_or(0, Generation::backlog)
    }

    /// A scout that starts where this will be after reading so many blocks.
    pub fn scout(&self, blocks: usize) -> Option<Scout> {
        let current = self.current.as_ref().filter(|_| self.replaced.is_none())?;
        let position = current.position + ((blocks - 1) * BLOCK_BYTES) as u64;
        let ahead = Generation::new(current.file.try_clone().ok()?, framer(&self.lines), position, false).ok()?;
        Scout::new(ahead, self.read_until).ok()
    }

    /// Skips what the scout has read, if that began exactly here. Says whether it did.
    pub fn catch_up_with(&mut self, scout: Scout) -> bool {
        let met = self.checkpoint() == scout.start;
        if met {
            self.current = Some(scout.generation);
        }
        met
    }

    /// To be called before reading: whatever changes afterwards makes `fd` readable.
    pub fn listen(&mut self) {
        let open = self.current.iter().chain(self.replaced.iter().map(|(replaced, _)| replaced));
        let open: Vec<PathBuf> =
            open.map(|generation| format!("/proc/self/fd/{}", generation.file.as_raw_fd()).into()).collect();
        let target = link_target(&self.path);
        let files = open.iter().chain([&self.path]).map(|file| (file.as_path(), WatchMask::MODIFY));
        let folders = [&self.path, &target]
            .into_iter()
            .filter_map(|file| file.ancestors().skip(1).find(|folder| folder.exists()));
        self.changes.watch(folders.map(|folder| (folder, WatchMask::CREATE | WatchMask::MOVED_TO)).chain(files));
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.changes.fd()
    }

    /// Reads one block, or moves to the next file. Says whether it did either.
    pub fn read(&mut self, sink: Sink) -> io::Result<bool> {
        if self.read_replaced(sink)? {
            return Ok(true);
        }
        let Some(current) = &mut self.current else { return self.advance(sink) };
        let Some(block) = current.peek(&mut self.buffer)? else { return self.recover(sink).map(|()| true) };
        // With nothing read yet, there is no text by which to notice that the log was rotated.
        let is_fresh_log = current.position == 0 && is_named(&self.path, current);
        if let Some(missed) =
            is_fresh_log.then(|| rotation::next_unread(&self.path, self.read_until, current.inode)).flatten()
        {
            return self.begin(missed).map(|()| true);
        }
        if block.is_empty() {
            return self.advance(sink);
        }
        current.consume(block, sink);
        Ok(true)
    }

    /// Passes on the unfinished last line.
    pub fn finish(&mut self, sink: Sink) {
        self.replaced.iter_mut().for_each(|(replaced, _)| replaced.finish(sink));
        self.current.iter_mut().for_each(|current| current.finish(sink));
    }

    fn read_replaced(&mut self, sink: Sink) -> io::Result<bool> {
        let Some((replaced, until)) = &mut self.replaced else { return Ok(false) };
        let any = replaced.read(&mut self.buffer, sink)?;
        if clock::awake() > *until {
            replaced.finish(sink);
            self.replaced = None;
        }
        Ok(any)
    }

    fn begin(&mut self, file: File) -> io::Result<()> {
        self.current = Some(Generation::new(file, framer(&self.lines), 0, false)?);
        Ok(())
    }

    /// The open file was truncated. What was not read of it may be in a copy.
    fn recover(&mut self, sink: Sink) -> io::Result<()> {
        let checkpoint = Checkpoint { inode: 0, ..self.checkpoint() };
        let Some(mut current) = self.current.take() else { return Ok(()) };
        match rotation::find(&self.path, &checkpoint) {
            Some(copy) => {
                current.move_to(copy)?;
                self.current = Some(current);
            }
            None => current.finish(sink),
        }
        Ok(())
    }

    /// At the end of the open file: moves on if the name has a newer one with something in it.
    /// Until then the old file's writer may not have noticed the rotation.
    fn advance(&mut self, sink: Sink) -> io::Result<bool> {
        if self.current.as_ref().is_some_and(|current| is_named(&self.path, current)) {
            return Ok(false);
        }
        let (born, inode) = self.current.as_ref().map_or((0, 0), |current| (current.born, current.inode));
        let read_until = self.read_until.max(born);
        let has_text = |file: &File| self.current.is_none() || file.metadata().is_ok_and(|metadata| metadata.len() > 0);
        let next = rotation::next_unread(&self.path, read_until, inode)
            .or_else(|| open_regular(&self.path).ok().filter(has_text));
        let Some(next) = next else { return Ok(false) };
        if self.backlog() > 0 {
            return Ok(true);
        }
        self.finish(sink);
        self.read_until = read_until;
        self.replaced = self.current.take().map(|old| (old, clock::awake() + LINGER));
        self.begin(next).map(|()| true)
    }
}

fn is_named(path: &Path, generation: &Generation) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.ino() == generation.inode)
}

#[cfg(test)]
mod tests;
