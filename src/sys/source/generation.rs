//! One open file of a log, and the place in it up to which it has been read.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::{Mode, OFlags, open};

use super::Sink;
use crate::domain::digest::Digest;
use crate::domain::framer::{BLOCK_BYTES, Framer};
use crate::domain::watch::Checkpoint;

/// How much of a file's start, and of the text before the place, identifies them.
const MARK_BYTES: usize = 1024;
/// The kernel copies a quarter faster into memory that is aligned so.
const CACHE_LINE: usize = 64;
pub const BUFFER_BYTES: usize = CACHE_LINE + MARK_BYTES + BLOCK_BYTES;

/// Opens a regular file, and never blocks on a FIFO.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file; for a pipe or a device, use --command 'cat PATH'"));
    }
    Ok(open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// When a file was made, in nanoseconds; or last written, where the file system does not say.
pub fn birth(metadata: &Metadata) -> u64 {
    let time = metadata.created().or_else(|_| metadata.modified()).unwrap_or(UNIX_EPOCH);
    time.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_nanos() as u64)
}

/// Up to `MARK_BYTES` from `start` to `end`; fewer if the file has fewer.
fn mark(file: &File, start: u64, end: u64) -> Vec<u8> {
    let mut bytes = vec![0; (end - start).min(MARK_BYTES as u64) as usize];
    let count = file.read_at(&mut bytes, start).unwrap_or(0);
    bytes.truncate(count);
    bytes
}

pub fn head(file: &File) -> Vec<u8> {
    mark(file, 0, u64::MAX)
}

fn marks(file: &File, position: u64) -> (Vec<u8>, Vec<u8>) {
    (mark(file, 0, position), mark(file, position.saturating_sub(MARK_BYTES as u64), position))
}

/// Whether the file has the text that was read up to the checkpoint.
pub fn holds(file: &File, checkpoint: &Checkpoint) -> bool {
    let (head, tail) = marks(file, checkpoint.position);
    (Digest::of(head), Digest::of(tail)) == (checkpoint.head, checkpoint.tail)
}

pub struct Generation {
    pub file: File,
    pub inode: u64,
    pub born: u64,
    pub position: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
    framer: Framer,
}

impl Generation {
    pub fn new(file: File, mut framer: Framer, position: u64, after_cr: bool) -> io::Result<Self> {
        if position > 0 {
            framer.skip_start(&head(&file), after_cr);
        }
        let position = position - position % framer.unit_bytes() as u64;
        let ((head, tail), metadata) = (marks(&file, position), file.metadata()?);
        Ok(Self { inode: metadata.ino(), born: birth(&metadata), file, position, head, tail, framer })
    }

    /// Goes on, at the same place, in a copy of the file.
    pub fn move_to(&mut self, copy: File) -> io::Result<()> {
        let metadata = copy.metadata()?;
        (self.inode, self.born, self.file) = (metadata.ino(), birth(&metadata), copy);
        Ok(())
    }

    /// How many bytes are still to be read.
    pub fn backlog(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len().saturating_sub(self.position))
    }

    /// The next block; none if the text before it is no longer what was read.
    pub fn peek<'a>(&self, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        let (_, buffer) = buffer.split_at_mut(buffer.as_ptr().align_offset(CACHE_LINE));
        // In one read with the block, so that no truncation can come between the two.
        let known = self.tail.len();
        let count = self.file.read_at(&mut buffer[..known + BLOCK_BYTES], self.position - known as u64)?;
        let block = buffer[..count].strip_prefix(&self.tail[..]);
        Ok(block.filter(|_| mark(&self.file, 0, self.position) == self.head))
    }

    pub fn consume(&mut self, block: &[u8], mut sink: Sink) {
        self.position += block.len() as u64;
        self.head.extend(block.iter().take(MARK_BYTES - self.head.len()));
        self.tail.extend(&block[block.len().saturating_sub(MARK_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(MARK_BYTES));
        self.framer.feed(block, &mut sink);
    }

    /// Passes on the next block, and says whether there was one. A truncated file has none.
    pub fn read(&mut self, buffer: &mut [u8], sink: Sink) -> io::Result<bool> {
        let block = self.peek(buffer)?.unwrap_or_default();
        self.consume(block, sink);
        Ok(!block.is_empty())
    }

    pub fn finish(&mut self, mut sink: Sink) {
        self.framer.finish(&mut sink);
    }

    pub fn checkpoint(&self, read_until: u64) -> Checkpoint {
        Checkpoint {
            inode: self.inode,
            position: self.position,
            head: Digest::of(&self.head),
            tail: Digest::of(&self.tail),
            unfinished: self.framer.unfinished(),
            after_cr: self.framer.after_cr(),
            read_until,
        }
    }
}
