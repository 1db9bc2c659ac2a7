//! Runs a program within bounds of time and memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

use super::{clock, wait};
use crate::domain::digest::Digest;
use crate::domain::text::{clip_start, one_line};
use crate::domain::time::Millis;

/// The most that a pipe can hold, unless root has raised the limit.
const PIPE_BYTES: usize = 1 << 20;

pub struct Run<'a> {
    pub limit: Millis,
    pub input: &'a [u8],
    /// How much of the end of each stream is kept.
    pub keep_bytes: usize,
    pub digest_stdout: bool,
    /// Ends the run early, when readable.
    pub cancel: Option<BorrowedFd<'a>>,
}

pub struct Finished {
    /// None if it was killed here, at the limit or when cancelled.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    pub stdout_digest: Digest,
}

impl Finished {
    /// None if it did not exit by itself.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// The end of its stderr, for a message.
    pub fn complaint(&self) -> String {
        clip_start(one_line(&self.stderr).trim(), 300)
    }
}

/// The status as a shell gives it: 128 and the number for a signal.
pub fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

impl Run<'_> {
    pub fn within(limit: Millis) -> Self {
        Self { limit, input: &[], keep_bytes: 8192, digest_stdout: false, cancel: None }
    }

    /// Returns when the program itself ends, even if a child of it still holds its output open.
    pub fn run(&self, command: &mut Command) -> io::Result<Finished> {
        command.stdin(self.stdin()?).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let pid = Pid::from_child(&child);
        let exit = pidfd_open(pid, PidfdFlags::empty())?;
        let mut streams = [
            Stream::new(child.stdout.take().map(OwnedFd::from), self.keep_bytes, self.digest_stdout)?,
            Stream::new(child.stderr.take().map(OwnedFd::from), self.keep_bytes, false)?,
        ];
        let deadline = clock::awake() + self.limit;
        let status = loop {
            let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref().map(AsFd::as_fd));
            wait::for_any(pipes.chain([exit.as_fd()]).chain(self.cancel), deadline - clock::awake());
            let status = child.try_wait()?;
            streams.iter_mut().for_each(Stream::drain);
            if status.is_some() {
                break status;
            }
            if clock::awake() >= deadline || self.cancel.is_some_and(wait::is_ready) {
                let _ = kill_process_group(pid, Signal::KILL);
                let _ = child.kill();
                // One that is stuck in the kernel must not hold up a deadline.
                wait::for_any([exit.as_fd()], 200);
                child.try_wait()?;
                break None;
            }
        };
        let [stdout, stderr] = &streams;
        Ok(Finished {
            status,
            stdout: stdout.text(),
            stderr: stderr.text(),
            stdout_digest: stdout.digest.unwrap_or_default(),
        })
    }

    fn stdin(&self) -> io::Result<Stdio> {
        if self.input.is_empty() {
            return Ok(Stdio::null());
        }
        let mut file = File::from(memfd_create("input", MemfdFlags::CLOEXEC)?);
        file.write_all(self.input)?;
        file.rewind()?;
        Ok(file.into())
    }
}

struct Stream {
    pipe: Option<File>,
    end: Vec<u8>,
    keep_bytes: usize,
    digest: Option<Digest>,
}

impl Stream {
    fn new(pipe: Option<OwnedFd>, keep_bytes: usize, digest: bool) -> io::Result<Self> {
        pipe.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(Self { pipe: pipe.map(File::from), end: Vec::new(), keep_bytes, digest: digest.then(Digest::default) })
    }

    /// Reads what is there, but no more than a pipe holds: its writer may never pause.
    fn drain(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let before = self.end.len();
        let read = pipe.take(PIPE_BYTES as u64).read_to_end(&mut self.end);
        if read.is_ok_and(|count| count < PIPE_BYTES) {
            self.pipe = None;
        }
        self.digest = self.digest.map(|digest| digest.then(&self.end[before..]));
        self.end.drain(..self.end.len().saturating_sub(self.keep_bytes));
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.end).into_owned()
    }
}
