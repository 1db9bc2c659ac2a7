//! Gives a command one channel for its stdout and its stderr: a terminal, or a pipe.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr,
    tcsetwinsize,
};

use crate::domain::job::queries::{COLUMNS, ROWS};

const TERMINAL_SIZE: Winsize = Winsize {
    ws_row: ROWS,
    ws_col: COLUMNS,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

pub struct Terminal {
    /// The end for reading the output and writing the input. It never blocks.
    pub master: File,
    /// While this is open the output does not end, so a command that has closed its standard
    /// streams is still heard when it opens `/dev/tty`.
    pub device: OwnedFd,
}

/// Whether a program is blocked in a read of this terminal, or takes its keys one by one.
pub fn is_listening(master: &File) -> bool {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let Ok(device) = ioctl_tiocgptpeer(master, flags) else {
        return false;
    };
    // A terminal serves one reader at a time, so while one waits, even an empty read would block.
    let has_reader = ioctl_fionbio(&device, true).is_ok()
        && rustix::io::read(&device, &mut [0_u8; 0]) == Err(Errno::AGAIN);
    has_reader
        || tcgetattr(&device).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// Puts the command on a new terminal, where programs write each line at once.
///
/// The terminal is also its stdin, because many servers quit when that ends.
pub fn attach_terminal(command: &mut Command) -> Result<Terminal> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).context("cannot get a pty; try --no-pty")?;
    unlockpt(&master)?;
    ioctl_fionbio(&master, true)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    tcsetwinsize(&terminal, TERMINAL_SIZE)?;
    // Without output processing, the bytes arrive as they were written.
    let mut modes = tcgetattr(&terminal)?;
    modes.output_modes.remove(OutputModes::OPOST);
    // The only input is the answers to queries, which must not show up among the lines.
    modes.local_modes.remove(LocalModes::ECHO);
    modes.input_modes.insert(InputModes::IUTF8);
    tcsetattr(&terminal, OptionalActions::Now, &modes)?;

    command
        .stdin(terminal.try_clone()?)
        .stdout(terminal.try_clone()?)
        .stderr(terminal.try_clone()?);
    // SAFETY: it makes two system calls, which is safe between fork and exec.
    unsafe { command.pre_exec(take_stdin_as_terminal) };
    Ok(Terminal {
        master: master.into(),
        device: terminal,
    })
}

fn take_stdin_as_terminal() -> io::Result<()> {
    setsid()?;
    ioctl_tiocsctty(rustix::stdio::stdin())?;
    Ok(())
}

/// Sends the command's output into a pipe. Returns the end to read from, which never blocks.
pub fn attach_pipe(command: &mut Command) -> Result<File> {
    let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
    ioctl_fionbio(&reader, true)?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0);
    Ok(reader.into())
}
