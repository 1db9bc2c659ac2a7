//! Sleeping until something happens.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use inotify::{Inotify, WatchDescriptor, WatchMask};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::domain::time::{Millis, duration};

/// Whether one of `fds` has something to say within `limit`. A signal ends the wait early.
pub fn for_any<'a>(fds: impl IntoIterator<Item = BorrowedFd<'a>>, limit: Millis) -> bool {
    let mut fds: Vec<_> = fds.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let limit = Timespec::try_from(duration(limit)).expect("a span in range");
    poll(&mut fds, Some(&limit)).is_ok_and(|ready| ready > 0)
}

pub fn is_ready(fd: impl AsFd) -> bool {
    for_any([fd.as_fd()], 0)
}

/// Readable once one of its signals has come.
pub struct Signals(UnixStream);

impl Signals {
    pub fn catch(signals: &[i32]) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        for &signal in signals {
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(Self(reader))
    }

    pub fn termination() -> io::Result<Self> {
        Self::catch(&[SIGTERM, SIGINT, SIGHUP])
    }

    pub fn clear(&mut self) {
        while self.0.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// inotify as a hint to look again. Where its limits are used up, the caller's timeout is all there is.
pub struct Changes {
    inotify: Option<Inotify>,
    watched: Vec<WatchDescriptor>,
}

impl Changes {
    pub fn new() -> Self {
        Self { inotify: Inotify::init().ok(), watched: Vec::new() }
    }

    /// Forgets what has happened so far, and watches just these. Says whether all of them can be.
    pub fn watch<'a>(&mut self, paths: impl IntoIterator<Item = (&'a Path, WatchMask)>) -> bool {
        let Some(inotify) = &mut self.inotify else { return false };
        let added: Vec<_> =
            paths.into_iter().map(|(path, mask)| inotify.watches().add(path, mask | WatchMask::MASK_ADD)).collect();
        let complete = added.iter().all(Result::is_ok);
        let before = std::mem::replace(&mut self.watched, added.into_iter().flatten().collect());
        for old in before.into_iter().filter(|old| !self.watched.contains(old)) {
            let _ = inotify.watches().remove(old);
        }
        // A bounded read: under a flood the queue is never empty, and more events only mean one more look.
        let _ = inotify.read_events(&mut [0; 8192]);
        complete
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(AsFd::as_fd)
    }
}
