//! The ways of handing a notice to a seat.

mod builtin;
mod external;

use std::process::Command;

use builtin::Builtin;
use external::External;

use super::occupant::{self, Occupant};
use super::run::Run;
use super::tmux::{self, PaneInfo, Tmux};
use crate::domain::notice::{Notice, Outcome};
use crate::domain::profile::{Profile, Verdict};
use crate::domain::seat::{Address, CRON_VARIABLES};
use crate::domain::time::SECOND;

pub trait Sender {
    /// Why nothing may be sent while the seat looks like this.
    fn obstacle(&self, sight: &Sight) -> Option<String>;
    /// How many of these notices it takes at once.
    fn batch(&self, notices: &[Notice]) -> usize;
    fn send(&self, notices: &[Notice]) -> Outcome;
}

/// An external sender is told a session, so a seat without one has the built-in sender.
pub fn of<'a>(address: &'a Address, profiles: &'a [Profile]) -> Box<dyn Sender + 'a> {
    match (&address.sender, &address.seat.tmux) {
        (Some(program), Some(seat)) => Box::new(External { program, address, seat }),
        _ => Box::new(Builtin { address, profiles }),
    }
}

/// A seat's pane at one moment.
pub struct Sight<'a> {
    pub tmux: Tmux<'a>,
    pub pane: PaneInfo,
    pub capture: String,
    pub occupant: Occupant<'a>,
    /// For an agent: its name, and what its screen shows.
    pub reading: Option<(&'a str, Verdict)>,
}

impl<'a> Sight<'a> {
    /// None for a seat without a pane.
    pub fn take(address: &'a Address, profiles: &'a [Profile]) -> Option<Result<Self, tmux::Error>> {
        let socket = address.seat.tmux.as_ref()?.socket.as_ref()?;
        let tmux = Tmux { socket, env: &address.env };
        Some(tmux.capture(&address.seat.pane()?.id).map(|(pane, capture)| {
            let occupant = Occupant::of(&pane, profiles);
            let reading = match &occupant {
                Occupant::Agent(agent) => {
                    Some((agent.profile.name.as_str(), occupant::verdict(agent, &pane, &capture)))
                }
                _ => None,
            };
            Self { tmux, pane, capture, occupant, reading }
        }))
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.reading.map(|(_, verdict)| verdict)
    }

    fn agents_obstacle(&self) -> Option<String> {
        let (agent, verdict) = self.reading?;
        Some(format!("{agent} {}", verdict.obstacle()?))
    }
}

/// Runs a program that hands a notice over, and reads its exit code. `sent` says what a code means.
fn dispatch(command: &mut Command, address: &Address, sent: impl Fn(i32) -> Option<&'static str>) -> Outcome {
    let program = command.get_program().to_string_lossy().into_owned();
    // The manager's own values must not stand in for what the caller did not have.
    for name in CRON_VARIABLES.into_iter().chain(["TMUX_TMPDIR", "TMUX_PANE"]) {
        command.env_remove(name);
    }
    let finished = match Run::within(30 * SECOND).run(command.envs(&address.env)) {
        Ok(finished) => finished,
        Err(error) => return Outcome::Failed { rc: 127, detail: format!("cannot run {program}: {error}") },
    };
    match (finished.status, finished.code()) {
        (None, _) => Outcome::Unknown(format!("{program} took over 30 s and was killed")),
        (_, None) => Outcome::Unknown(format!("{program} was killed")),
        (_, Some(rc)) => match sent(rc) {
            Some(meaning) => Outcome::sent(rc, meaning),
            None => Outcome::Failed { rc, detail: format!("{program} {}", finished.complaint()).trim_end().into() },
        },
    }
}
