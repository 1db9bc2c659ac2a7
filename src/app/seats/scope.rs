//! Which seats an operation covers.

use crate::agents::identify::caller::Caller;
use crate::domain::seat::{Place, Seat, Tab};
use crate::sys::os::process;

pub enum Scope {
    AllSeats,
    Seat(Place),
    /// The seats that a person calls by this word.
    Called(String),
}

impl Scope {
    /// The caller's seat. For a caller without one, that is the shared inbox.
    pub fn own_seat(caller: &Caller) -> Self {
        Self::Seat(caller.place.clone())
    }

    /// The caller's seat, or all seats for a caller without one.
    pub fn own_seat_or_all(caller: &Caller) -> Self {
        if caller.place.has_seat() {
            return Self::own_seat(caller);
        }
        Self::AllSeats
    }

    /// Whether the caller looks at seats from outside, and so takes nothing that is still to reach them.
    pub fn is_overview(&self) -> bool {
        !matches!(self, Self::Seat(_))
    }

    pub fn covers(&self, seat: &Seat) -> bool {
        match self {
            Self::AllSeats => true,
            Self::Seat(place) => place.is_at(seat),
            Self::Called(word) => seat.is_called(word),
        }
    }
}

/// Whether a seat is this agent's, and not that of another agent that is still running.
pub fn is_seat_of(agent: &Place, seat: &Seat) -> bool {
    let armed_by = seat.agent_process();
    // A conversation that was cleared goes on under a new id, in the same process.
    let is_same_process = armed_by.is_some() && armed_by == agent.agent && agent.tab.is_none();
    if is_same_process || agent.is_in_conversation_of(seat) {
        return true;
    }
    // What is sent to the pane is for the conversation on the screen.
    agent.tab != Some(Tab::Hidden)
        && agent.is_in_pane_of(seat)
        && !armed_by.is_some_and(process::is_alive)
}
