//! A seat's pane at one moment: what runs in it, and what it shows.

use super::occupant::Occupant;
use crate::agents::profile::catalog::Profiles;
use crate::agents::profile::rules::PromptState;
use crate::domain::seat::{Address, PaneId};
use crate::sys::tmux::client::{self, Tmux};
use crate::sys::tmux::pane::PaneInfo;

pub struct PaneSnapshot<'a> {
    pub tmux: Tmux<'a>,
    pub pane: PaneInfo,
    pub capture: String,
    pub occupant: Occupant,
    /// What the screen shows, if the occupant is an agent.
    pub prompt: Option<PromptState>,
}

impl<'a> PaneSnapshot<'a> {
    /// Returns `None` for a seat without a pane.
    pub fn take(address: &'a Address, profiles: &Profiles) -> Result<Option<Self>, client::Error> {
        let (Some(tmux), Some(pane)) = (Tmux::of(address), address.seat.pane()) else {
            return Ok(None);
        };
        let (pane, capture) = tmux.capture(&pane.id)?;
        let occupant = Occupant::of(&pane, profiles);
        Ok(Some(Self::new(tmux, pane, capture, occupant)))
    }

    /// For a pane whose occupant has just been found.
    pub fn of_occupant(
        tmux: Tmux<'a>,
        pane: &PaneId,
        occupant: Occupant,
    ) -> Result<Self, client::Error> {
        let (pane, capture) = tmux.capture(pane)?;
        Ok(Self::new(tmux, pane, capture, occupant))
    }

    fn new(tmux: Tmux<'a>, pane: PaneInfo, capture: String, occupant: Occupant) -> Self {
        let prompt = occupant
            .agent()
            .map(|agent| agent.prompt_state(&pane, &capture));
        Self {
            tmux,
            pane,
            capture,
            occupant,
            prompt,
        }
    }

    /// Why a wake cannot be pasted and submitted at the agent's prompt.
    pub fn typing_obstacle(&self) -> Option<String> {
        let agent = self.occupant.agent()?;
        if let Some(obstacle) = self.prompt?.obstacle() {
            return Some(format!("{} {obstacle}", agent.name()));
        }
        if self.pane.is_frozen() {
            return Some("the pane is in copy mode".into());
        }
        if self.pane.is_input_off {
            return Some("input to the pane is turned off".into());
        }
        if agent.has_enter_rebound() {
            return Some(format!(
                "{} has Enter bound to something else; set `submitKeys` in its profile",
                agent.name()
            ));
        }
        None
    }

    pub fn show_status_message(&self, text: &str) {
        self.tmux.show_status_message(&self.pane, text);
    }
}
