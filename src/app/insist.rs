//! Outlasts a passing failure of the store, such as a full disk.

use std::os::fd::AsFd;

use anyhow::Result;

use crate::domain::time::{MINUTE, SECOND};
use crate::sys::clock;
use crate::sys::wait::{self, Signals};

/// Tries for a minute. What is left undone after that, a sweep finds.
pub(super) fn insist<T>(terminated: &Signals, mut write: impl FnMut() -> Result<T>) -> Result<T> {
    let give_up_at = clock::awake() + MINUTE;
    loop {
        match write() {
            Err(_) if clock::awake() < give_up_at && !wait::for_any([terminated.as_fd()], SECOND) => {}
            written => return written,
        }
    }
}
