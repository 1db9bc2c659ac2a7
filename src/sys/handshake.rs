//! How a command that arms a watch meets its follower.
//!
//! A unit is a file on disk, so the caller's environment travels over this socket instead.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::paths::Paths;
use super::wait;
use crate::domain::time::{Millis, SECOND, duration};
use crate::domain::watch::WatchId;

const PATIENCE: Millis = 15 * SECOND;
const READY: &str = "ready";

pub type Variables = Vec<(OsString, OsString)>;

/// A socket's path may have 107 bytes, so it is reached through its open folder.
fn address(paths: &Paths, id: WatchId) -> Result<(File, PathBuf)> {
    let folder = File::open(paths.run())?;
    let path = format!("/proc/self/fd/{}/follower-{id}.sock", folder.as_raw_fd());
    Ok((folder, path.into()))
}

pub struct Host {
    listener: UnixListener,
    path: PathBuf,
    _folder: File,
}

impl Host {
    pub fn listen(paths: &Paths, id: WatchId) -> Result<Self> {
        let (_folder, path) = address(paths, id)?;
        let _ = fs::remove_file(&path);
        Ok(Self { listener: UnixListener::bind(&path)?, path, _folder })
    }

    /// Returns when the follower has confirmed that it is watching.
    pub fn hand_over(&self, variables: &Variables) -> Result<()> {
        if !wait::for_any([self.listener.as_fd()], PATIENCE) {
            bail!("the follower did not start; see `agent-watch doctor`");
        }
        let (mut stream, _) = self.listener.accept()?;
        stream.set_read_timeout(Some(duration(PATIENCE)))?;
        stream.write_all(&serde_json::to_vec(variables)?)?;
        stream.shutdown(Shutdown::Write)?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).context("the follower does not answer")?;
        match reply.as_str() {
            READY => Ok(()),
            "" => bail!("the follower died as it started; see `agent-watch doctor`"),
            _ => bail!(reply),
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Waits for the host's word, runs `prepare`, and tells the host how that went.
pub fn visit<T>(paths: &Paths, id: WatchId, prepare: impl FnOnce(Variables) -> Result<T>) -> Result<T> {
    let (_folder, path) = address(paths, id)?;
    let stream = UnixStream::connect(&path);
    let _ = fs::remove_file(&path);
    let (mut stream, mut json) = (stream?, Vec::new());
    stream.read_to_end(&mut json)?;
    let prepared = prepare(serde_json::from_slice(&json)?);
    let reply = prepared.as_ref().map_or_else(|error| format!("{error:#}"), |_| READY.into());
    // If the host has died meanwhile, the watch is in the store all the same.
    let _ = stream.write_all(reply.as_bytes());
    prepared
}
