//! A command's merged output.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::{Sink, framer};
use crate::domain::framer::{BLOCK_BYTES, Framer};
use crate::domain::time::SECOND;
use crate::domain::watch::Lines;
use crate::sys::handshake::Variables;
use crate::sys::{reaper, shell};

pub struct CommandSource {
    /// Kept open to the end: closing a terminal would hang up on the command.
    output: File,
    at_end: bool,
    framer: Framer,
    buffer: Vec<u8>,
    pid: Pid,
    pub status: Option<ExitStatus>,
}

impl CommandSource {
    pub fn start(lines: &Lines, text: &str, cwd: &Path, pty: bool, variables: Variables) -> Result<Self> {
        let search_path = variables.iter().find(|(name, _)| name == "PATH").and_then(|(_, path)| path.to_str());
        let mut command = shell::command(text, search_path.unwrap_or_default());
        // A pager would wait for a key for ever.
        command.envs(variables).envs([("PAGER", "cat"), ("GIT_PAGER", "cat")]).current_dir(cwd);
        let output = if pty { attach_terminal(&mut command)? } else { attach_pipe(&mut command)? };
        rustix::io::ioctl_fionbio(&output, true)?;
        let child = command.spawn().with_context(|| format!("cannot start the command in {}", cwd.display()))?;
        let (pid, buffer) = (Pid::from_child(&child), vec![0; BLOCK_BYTES]);
        Ok(Self { output: output.into(), at_end: false, framer: framer(lines), buffer, pid, status: None })
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        (!self.at_end).then(|| self.output.as_fd())
    }

    /// Reads one block. Says whether there was one.
    pub fn read(&mut self, mut sink: Sink) -> bool {
        match self.output.read(&mut self.buffer) {
            Ok(count @ 1..) => {
                self.framer.feed(&self.buffer[..count], &mut sink);
                return true;
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // A terminal reports an error where a pipe reports its end.
            _ => self.at_end = true,
        }
        false
    }

    /// Collects ended children, and notes the status if the command is one of them.
    pub fn reap(&mut self) {
        reaper::reap(|pid, status| {
            if pid == self.pid {
                self.status = Some(ExitStatus::from_raw(status.as_raw()));
            }
        });
    }

    /// Passes on what has been written so far, with the unfinished line.
    pub fn finish(&mut self, mut sink: Sink) {
        // Far more than a pipe or a terminal holds, yet an end for a writer that never pauses.
        (0..64).take_while(|_| self.read(sink)).count();
        self.framer.finish(&mut sink);
    }

    /// Ends the command's whole process tree. What it writes meanwhile is dropped.
    pub fn end(&mut self) {
        reaper::end_descendants(2 * SECOND, || drop(self.output.read(&mut self.buffer)));
    }
}

/// On a terminal, programs write each line at once. It is their stdin too: many servers quit at its end.
fn attach_terminal(command: &mut Command) -> Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).context("cannot get a pty; try --no-pty")?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    // Wide, so that programs do not cut their lines; and raw, so that the bytes arrive as written.
    tcsetwinsize(&terminal, Winsize { ws_row: 50, ws_col: 1000, ws_xpixel: 0, ws_ypixel: 0 })?;
    let mut modes = tcgetattr(&terminal)?;
    modes.output_modes.remove(OutputModes::OPOST);
    tcsetattr(&terminal, OptionalActions::Now, &modes)?;
    command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal);
    // SAFETY: both are single system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)) };
    Ok(master)
}

fn attach_pipe(command: &mut Command) -> Result<OwnedFd> {
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    Ok(reader.into())
}
