//! How a watch ends.

use super::notice::content::Content;
use super::state::State;

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub state: State,
    /// The reason, for the watch's log.
    pub reason: String,
    /// What the seat is told.
    pub notice: Option<Content>,
}

impl Ending {
    pub fn silent(state: State, reason: impl Into<String>) -> Self {
        Self {
            state,
            reason: reason.into(),
            notice: None,
        }
    }

    /// An ending whose notice also gives the reason.
    pub fn telling(state: State, notice: Content) -> Self {
        Self {
            state,
            reason: notice.text.clone(),
            notice: Some(notice),
        }
    }

    pub fn met(reason: impl Into<String>, notice: Content) -> Self {
        Self {
            state: State::Met,
            reason: reason.into(),
            notice: Some(notice),
        }
    }
}
