//! A second place in an open log, from which another thread reads ahead.

use std::io;

use super::Sink;
use super::generation::{BUFFER_BYTES, Generation};
use crate::domain::watch::Checkpoint;

pub struct Scout {
    pub(super) generation: Generation,
    /// What it reads follows from here, and from nowhere else.
    pub(super) start: Checkpoint,
    buffer: Vec<u8>,
}

impl Scout {
    /// Passes over one block first, to learn the unfinished line at its end.
    pub(super) fn new(generation: Generation, read_until: u64) -> io::Result<Self> {
        let mut scout = Self { generation, start: Checkpoint::default(), buffer: vec![0; BUFFER_BYTES] };
        scout.read(&mut |_| ())?;
        scout.start = scout.generation.checkpoint(read_until);
        Ok(scout)
    }

    pub fn backlog(&self) -> u64 {
        self.generation.backlog()
    }

    /// Reads one block, and says whether there was one.
    pub fn read(&mut self, sink: Sink) -> io::Result<bool> {
        self.generation.read(&mut self.buffer, sink)
    }
}
