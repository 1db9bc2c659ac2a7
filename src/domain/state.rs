//! The states of a watch.

use strum::{Display, EnumString, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Armed,
    /// Its timer or process is gone, so nothing is watching.
    Stale,
    /// A live watch shows as this while its scheduler cannot be asked. It is never stored.
    Unknown,
    Met,
    /// What was waited for has gone wrong: a job, or a probe with a code of `--fail`.
    Failed,
    TimedOut,
    Broken,
    DeliveryFailed,
    Stopped,
    Exited,
    SeatGone,
}

impl State {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Armed | Self::Stale | Self::Unknown)
    }
}
