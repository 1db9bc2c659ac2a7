use std::sync::LazyLock;

use rustix::time::{ClockId, clock_gettime};

use crate::domain::digest::Digest;
use crate::domain::time::{Millis, SECOND, Uptime, duration};

pub static BOOT: LazyLock<Digest> =
    LazyLock::new(|| Digest::of(std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()));

fn read(clock: ClockId) -> Millis {
    let time = clock_gettime(clock);
    time.tv_sec * SECOND + time.tv_nsec / 1_000_000
}

pub fn now() -> Millis {
    read(ClockId::Realtime)
}

/// For measuring waits: setting the date does not move it.
pub fn awake() -> Millis {
    read(ClockId::Monotonic)
}

pub fn uptime() -> Uptime {
    Uptime { boot: *BOOT, awake: awake() }
}

pub fn sleep(span: Millis) {
    std::thread::sleep(duration(span));
}

/// Asks `done` with growing pauses until it says yes, for at most `limit`.
pub fn within(limit: Millis, mut done: impl FnMut() -> bool) -> bool {
    let start = awake();
    while !done() {
        let waited = awake() - start;
        if waited >= limit {
            return false;
        }
        sleep((waited / 4).clamp(1, 50));
    }
    true
}
