//! A watched command, and its merged output.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Pid;

use crate::domain::job::queries::Queries;
use crate::domain::lines::framer::{BLOCK_BYTES, Framer, Sink};
use crate::sys::os::surroundings::Surroundings;
use crate::sys::os::{output, reaper};
use crate::sys::state::job_log::JobLog;

/// A command gets this long between TERM and KILL.
const STOP_GRACE: Duration = Duration::from_secs(2);
/// This is far more than a pipe or a terminal holds, yet it ends a writer that never pauses.
const MAX_LAST_BLOCKS: usize = 64;

pub struct WatchedCommand {
    /// This stays open to the end, because closing a terminal would hang up on the command.
    output: File,
    terminal: Option<TerminalState>,
    has_output_ended: bool,
    framer: Framer,
    buffer: Vec<u8>,
    pid: Pid,
    pub status: Option<ExitStatus>,
    /// This gets all the output.
    pub log: Option<JobLog>,
}

struct TerminalState {
    queries: Queries,
    _device: OwnedFd,
}

impl WatchedCommand {
    /// Starts a command that has its program, its arguments and its folder.
    pub fn start(
        mut command: Command,
        pty: bool,
        surroundings: Surroundings,
        framer: Framer,
    ) -> Result<Self> {
        reaper::adopt_orphans()?;
        let mut terminal = None;
        let output = if pty {
            let attached = output::attach_terminal(&mut command)?;
            terminal = Some(TerminalState {
                queries: Queries::default(),
                _device: attached.device,
            });
            attached.master
        } else {
            output::attach_pipe(&mut command)?
        };
        surroundings.pass_to(&mut command, pty);
        let child = command.spawn().with_context(|| {
            let folder = command.get_current_dir().unwrap_or(Path::new("."));
            format!("cannot start the command in {}", folder.display())
        })?;
        Ok(Self {
            output,
            terminal,
            has_output_ended: false,
            framer,
            buffer: vec![0; BLOCK_BYTES],
            pid: Pid::from_child(&child),
            status: None,
            log: None,
        })
    }

    /// Becomes readable when there is more output.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        if self.has_output_ended {
            return None;
        }
        Some(self.output.as_fd())
    }

    /// Reads one block, and says whether there was one.
    pub fn read(&mut self, sink: Sink) -> bool {
        match self.output.read(&mut self.buffer) {
            Ok(count) if count > 0 => {
                self.answer_queries(count);
                self.add_to_log(count);
                self.framer.feed(&self.buffer[..count], sink);
                true
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                false
            }
            _ => {
                self.has_output_ended = true;
                false
            }
        }
    }

    fn add_to_log(&mut self, count: usize) {
        if let Some(log) = &mut self.log {
            log.add(&self.buffer[..count]);
        }
    }

    /// Answers the queries in the first `count` bytes of the buffer.
    fn answer_queries(&mut self, count: usize) {
        let Some(terminal) = &mut self.terminal else {
            return;
        };
        let answers = terminal.queries.answer(&self.buffer[..count]);
        // This fails if the input is full, and then the command is not waiting for any.
        let _ = self.output.write_all(answers.as_bytes());
    }

    /// Collects the children that have ended, and notes the status if the command is one of them.
    pub fn reap(&mut self) {
        for (pid, status) in reaper::reap().ended {
            if pid == self.pid {
                self.status = Some(status);
            }
        }
    }

    pub fn unfinished_line(&self) -> String {
        self.framer.unfinished_line()
    }

    /// Whether its terminal shows signs that it waits for input.
    pub fn is_listening(&self) -> bool {
        self.terminal.is_some() && output::is_listening(&self.output)
    }

    pub fn report_unfinished(&mut self, sink: Sink) {
        self.framer.report_unfinished(sink);
    }

    /// Passes on all that has been written so far, with the unfinished line.
    pub fn finish(&mut self, sink: Sink) {
        for _ in 0..MAX_LAST_BLOCKS {
            if !self.read(sink) {
                break;
            }
        }
        self.framer.finish(sink);
    }

    /// Ends the command's whole process tree.
    pub fn end(&mut self) {
        reaper::end_descendants(STOP_GRACE, || {
            self.read_into_log();
        });
        self.read_into_log();
    }

    /// Output that is no longer searched must still be read, or its writer would block.
    pub fn read_into_log(&mut self) {
        match self.output.read(&mut self.buffer) {
            Ok(0) => self.has_output_ended = true,
            Ok(count) => self.add_to_log(count),
            // There is nothing to read just now.
            Err(_) => {}
        }
    }
}
