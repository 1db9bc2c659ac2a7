//! Reads a file or a command, and gathers what matches.

mod leap;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;

use anyhow::Result;
use signal_hook::consts::SIGCHLD;

use crate::domain::harvest::Harvest;
use crate::domain::matcher::Matcher;
use crate::domain::time::Millis;
use crate::domain::watch::{Checkpoint, Lines, Origin};
use crate::sys::handshake::Variables;
use crate::sys::source::{CommandSource, FileSource};
use crate::sys::wait::Signals;
use crate::sys::{clock, reaper};

/// Text further than this from the end of a file would drop out of the raw tail anyway.
const NEAR_THE_END: u64 = 4 << 20;
/// Leaps begin once this many blocks have fitted into a round, so a slow pattern does not hold up `stop`.
const LEAP_BLOCKS: usize = 64;

enum Source {
    File(Box<FileSource>),
    Command(CommandSource),
}

pub struct Reader {
    source: Source,
    matcher: Option<Matcher>,
    once: bool,
    /// Couriers of the embedded scheduler are children too.
    child_ended: Signals,
    pub harvest: Harvest,
}

impl Reader {
    pub fn start(lines: &Lines, checkpoint: Checkpoint, variables: Variables) -> Result<Self> {
        let (matcher, child_ended) = (Matcher::of(lines).map_err(anyhow::Error::msg)?, Signals::catch(&[SIGCHLD])?);
        let source = match &lines.origin {
            Origin::File(path) => Source::File(Box::new(FileSource::open(path, lines, &checkpoint)?)),
            Origin::Command { text, cwd, pty } => {
                reaper::adopt_orphans()?;
                Source::Command(CommandSource::start(lines, text, cwd, *pty, variables)?)
            }
        };
        Ok(Self { source, matcher, once: lines.once, child_ended, harvest: Harvest::new(&lines.limits) })
    }

    pub fn is_done(&self) -> bool {
        self.once && self.harvest.matches > 0
    }

    fn with_sink<T>(&mut self, read: impl FnOnce(&mut Source, &mut dyn FnMut(&str)) -> T) -> T {
        let near_the_end = !matches!(&self.source, Source::File(file) if file.backlog() > NEAR_THE_END);
        let Self { source, matcher, harvest, once, .. } = self;
        read(source, &mut |lines| {
            harvest.count_lines(lines);
            if near_the_end {
                harvest.add_to_tail(lines);
            }
            let Some(matcher) = matcher else { return };
            matcher.search(lines, &mut |line| {
                if !*once || harvest.matches == 0 {
                    harvest.add_match(line);
                }
            });
        })
    }

    fn read_block(&mut self) -> io::Result<bool> {
        self.with_sink(|source, sink| match source {
            Source::File(file) => file.read(sink),
            Source::Command(command) => Ok(command.read(sink)),
        })
    }

    /// Reads until nothing is left, or for `limit`. Says whether there was anything, and whether there is more.
    pub fn read(&mut self, limit: Millis) -> Result<(bool, bool)> {
        self.child_ended.clear();
        match &mut self.source {
            Source::File(file) => {
                reaper::reap(|_, _| ());
                file.listen();
            }
            Source::Command(command) => command.reap(),
        }
        let (until, mut blocks) = (clock::awake() + limit, 0);
        while self.read_block()? {
            blocks += 1;
            if blocks >= LEAP_BLOCKS {
                self.leap(LEAP_BLOCKS)?;
            }
            if clock::awake() >= until || self.is_done() {
                return Ok((true, true));
            }
        }
        Ok((blocks > 0, false))
    }

    /// Matches the unfinished last line.
    pub fn finish(&mut self) {
        self.with_sink(|source, sink| match source {
            Source::File(file) => file.finish(sink),
            Source::Command(command) => command.finish(sink),
        });
    }

    pub fn end_command(&mut self) {
        if let Source::Command(command) = &mut self.source {
            command.end();
        }
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        match &self.source {
            Source::File(_) => None,
            Source::Command(command) => command.status,
        }
    }

    pub fn checkpoint(&self) -> Option<Checkpoint> {
        match &self.source {
            Source::File(file) => Some(file.checkpoint()),
            Source::Command(_) => None,
        }
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let source = match &self.source {
            Source::File(file) => file.fd(),
            Source::Command(command) => command.fd(),
        };
        source.into_iter().chain([self.child_ended.as_fd()])
    }
}
