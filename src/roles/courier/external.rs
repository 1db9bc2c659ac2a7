//! The sender that runs a fleet's own program for reaching a session.

use std::path::Path;
use std::process::Command;

use super::sender::{Sender, run_program};
use crate::agents::identify::snapshot::PaneSnapshot;
use crate::agents::profile::rules::PromptState;
use crate::domain::notice::{Notice, Outcome};
use crate::domain::seat::{Address, TmuxSeat};
use crate::sys::tmux::sockets::socket_folder;

const SUCCESSES: [(i32, &str); 2] = [
    (0, "dispatched by the sender, acceptance unknown"),
    (2, "the sender may or may not have submitted it"),
];

pub struct External<'a> {
    pub program: &'a Path,
    pub seat: &'a TmuxSeat,
    pub address: &'a Address,
}

impl Sender for External<'_> {
    /// Only the states in which a wake does harm are waited out. The rest is up to the program.
    fn obstacle(&self, snapshot: &PaneSnapshot) -> Option<String> {
        match snapshot.prompt? {
            PromptState::Dialog | PromptState::Menu | PromptState::Draft | PromptState::Aside => {
                snapshot.prompt_obstacle()
            }
            _ => None,
        }
    }

    fn types_at_prompt(&self) -> bool {
        false
    }

    fn count_at_once(&self, _notices: &[Notice]) -> usize {
        1
    }

    fn send(&self, notices: &[Notice]) -> Outcome {
        let notice = &notices[0];
        let mut command = Command::new(self.program);
        command.args(["-s", &self.seat.target]).env_remove("TMUX");
        if let Some(socket) = &self.seat.socket {
            self.name_server(&mut command, socket);
        }
        command.args(["--class", &notice.content.class.to_string()]);
        command.args(["-m", &notice.external_text()]);
        run_program(&mut command, &self.address.env, &SUCCESSES)
    }
}

impl External<'_> {
    /// `-L` takes no path, so a socket outside tmux's own folder is named by `TMUX` instead.
    fn name_server(&self, command: &mut Command, socket: &Path) {
        if let Ok(name) = socket.strip_prefix(socket_folder(&self.address.env)) {
            command.arg("-L").arg(name);
        } else {
            let server = self.seat.pane.as_ref().map_or(0, |pane| pane.id.server.pid);
            command.env("TMUX", format!("{},{server},0", socket.display()));
        }
    }
}
