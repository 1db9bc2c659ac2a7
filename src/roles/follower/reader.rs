//! Reads a file or a command, and gathers what matches.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGCHLD;

use super::command::WatchedCommand;
use super::job::{self, RunningJob};
use crate::app::{Error, Result};
use crate::domain::job::lines::Tap;
use crate::domain::lines::batch::LineBatch;
use crate::domain::lines::collector::Collector;
use crate::domain::lines::framer::Framer;
use crate::domain::lines::source::{Checkpoint, Lines, Origin};
use crate::sys::logfile::follow::LogFile;
use crate::sys::os::signals::Signals;
use crate::sys::os::surroundings::Surroundings;
use crate::sys::os::{shell, wait};
use crate::sys::state::job_log::JobLog;

/// Text that is further than this from the end of a file would drop out of the kept tail anyway.
const TAIL_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadResult {
    Nothing,
    /// There was text, and all of it has been read.
    CaughtUp,
    MoreToRead,
}

enum Input {
    File(Box<LogFile>),
    Command(Box<WatchedCommand>),
}

pub struct Reader {
    input: Input,
    collector: Collector,
    pub job: Option<RunningJob>,
    child_exits: Signals,
}

impl Reader {
    pub fn start(
        lines: &Lines,
        checkpoint: &Checkpoint,
        surroundings: Surroundings,
    ) -> Result<Self> {
        let collector = Collector::new(lines).map_err(Error::Refused)?;
        // The signal must be caught before the command starts, which may end at once.
        let child_exits = Signals::catch(&[SIGCHLD])?;
        let mut running_job = None;
        let input = match &lines.origin {
            Origin::File(path) => Input::File(LogFile::open(path, lines, checkpoint)?.into()),
            Origin::Command { text, cwd, pty } => {
                let mut command = shell::command_as_typed(text, &surroundings.variables);
                command.current_dir(cwd);
                let started =
                    WatchedCommand::start(command, *pty, surroundings, Framer::of(lines))?;
                Input::Command(started.into())
            }
            Origin::Job(job) => {
                let log = JobLog::create(&job.log, job.max_log_bytes)?;
                running_job = Some(RunningJob::new(job, lines)?);
                let command = job::command_of(job, &surroundings.variables);
                let mut started =
                    WatchedCommand::start(command, job.pty, surroundings, Framer::of(lines))?;
                started.log = Some(log);
                Input::Command(started.into())
            }
        };
        Ok(Self {
            input,
            collector,
            job: running_job,
            child_exits,
        })
    }

    /// What has been read since the last call of [`Self::start_new_batch`].
    pub fn batch(&self) -> &LineBatch {
        &self.collector.batch
    }

    pub fn start_new_batch(&mut self, lines: &Lines) {
        self.collector.batch = LineBatch::new(&lines.limits);
    }

    /// Whether a watch that wants only one match has it.
    pub fn has_only_match(&self) -> bool {
        self.collector.has_only_match()
    }

    /// Reads until nothing is left, or for at most `limit`.
    pub fn read(&mut self, limit: Duration) -> io::Result<ReadResult> {
        self.child_exits.clear();
        match &mut self.input {
            Input::File(file) => file.listen(),
            Input::Command(command) => command.reap(),
        }
        let began = Instant::now();
        let mut result = ReadResult::Nothing;
        while self.read_block()? {
            if began.elapsed() >= limit || self.has_only_match() {
                return Ok(ReadResult::MoreToRead);
            }
            result = ReadResult::CaughtUp;
        }
        Ok(result)
    }

    /// Matches the unfinished last line.
    pub fn finish(&mut self) {
        let sink = &mut tap(&mut self.job, &mut self.collector);
        match &mut self.input {
            Input::File(file) => file.finish(sink),
            Input::Command(command) => command.finish(sink),
        }
    }

    /// Matches the unfinished line as it is so far.
    pub fn report_unfinished(&mut self) {
        let sink = &mut tap(&mut self.job, &mut self.collector);
        match &mut self.input {
            Input::File(file) => file.report_unfinished(sink),
            Input::Command(command) => command.report_unfinished(sink),
        }
    }

    /// The job with its command, if this reads a job.
    pub fn job_and_command(&mut self) -> Option<(&mut RunningJob, &mut WatchedCommand)> {
        match (&mut self.job, &mut self.input) {
            (Some(job), Input::Command(command)) => Some((job, command)),
            _ => None,
        }
    }

    /// Why the file that now has the log's name cannot be read, if that is so.
    pub fn obstacle(&self) -> Option<String> {
        match &self.input {
            Input::File(file) => file.obstacle(),
            Input::Command(_) => None,
        }
    }

    pub fn end_command(&mut self) {
        if let Input::Command(command) = &mut self.input {
            command.end();
        }
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        match &self.input {
            Input::File(_) => None,
            Input::Command(command) => command.status,
        }
    }

    pub fn checkpoint(&self) -> Option<Checkpoint> {
        match &self.input {
            Input::File(file) => Some(file.checkpoint()),
            Input::Command(_) => None,
        }
    }

    /// Returns when there may be more to read, when one of `others` is readable, or after `limit`.
    pub fn wait(&mut self, others: &[BorrowedFd], limit: Duration) {
        let mut fds = others.to_vec();
        fds.push(self.child_exits.as_fd());
        match &mut self.input {
            Input::File(file) => file.wait(&fds, limit),
            Input::Command(command) => {
                wait::for_any(fds.into_iter().chain(command.fd()), limit);
            }
        }
    }

    /// Says whether there was a block.
    fn read_block(&mut self) -> io::Result<bool> {
        match &mut self.input {
            Input::File(file) => {
                self.collector.keeps_tail = file.backlog() <= TAIL_BYTES;
                file.read(&mut self.collector)
            }
            Input::Command(command) => {
                Ok(command.read(&mut tap(&mut self.job, &mut self.collector)))
            }
        }
    }
}

fn tap<'a>(job: &'a mut Option<RunningJob>, collector: &'a mut Collector) -> Tap<'a> {
    Tap {
        job: job.as_mut().map(|job| &mut job.lines),
        next: collector,
    }
}
