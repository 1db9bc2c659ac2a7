//! Keeps couriers and hooks from the notices that a `wait` is to take.

use std::time::Duration;

use crate::app::{Context, Result};
use crate::domain::notice::delivery::Notice;
use crate::domain::watch::Watch;
use crate::sys::state::ending_slot::EndingSlot;
use crate::sys::state::lock::{Lock, LockGuard};

/// Whoever asks whether a lock is held takes it for a moment.
const RESERVE_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Reservation {
    /// This is `None` if another `wait` has the notices, or they have been given up.
    pub lock: Option<LockGuard>,
    pub ending: EndingSlot,
}

impl Reservation {
    pub fn of(ctx: &Context, watch: &Watch) -> Result<Self> {
        Ok(Self {
            lock: Lock::of_wait(&ctx.paths, &watch.name).take_within(RESERVE_TIMEOUT)?,
            ending: EndingSlot::open(&ctx.paths, watch.id)?,
        })
    }
}

/// A `wait` that is suspended prints nothing, and so keeps nothing back. Nor does any `wait` take
/// what an earlier watch of the same name has left.
pub fn is_reserved(ctx: &Context, notice: &Notice) -> bool {
    let lock = Lock::of_wait(&ctx.paths, &notice.watch);
    if !lock.is_held() || lock.is_holder_suspended() {
        return false;
    }
    let present = ctx.store.watch_named(&notice.watch);
    !matches!(present, Ok(Some(watch)) if watch.id != notice.watch_id)
}
