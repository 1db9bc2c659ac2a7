//! A fleet's own program for reaching a session.

use std::path::Path;
use std::process::Command;

use super::{Sender, Sight, dispatch};
use crate::domain::notice::{Notice, Outcome};
use crate::domain::profile::Verdict;
use crate::domain::seat::{Address, TmuxSeat};
use crate::sys::tmux::socket_folder;

pub struct External<'a> {
    pub program: &'a Path,
    pub address: &'a Address,
    pub seat: &'a TmuxSeat,
}

impl Sender for External<'_> {
    fn obstacle(&self, sight: &Sight) -> Option<String> {
        let at_risk = matches!(sight.verdict()?, Verdict::Dialog | Verdict::Menu | Verdict::Draft);
        sight.agents_obstacle().filter(|_| at_risk)
    }

    fn batch(&self, _: &[Notice]) -> usize {
        1
    }

    fn send(&self, notices: &[Notice]) -> Outcome {
        let notice = &notices[0];
        let mut command = Command::new(self.program);
        command.args(["-s", &self.seat.target]).env_remove("TMUX");
        if let Some(socket) = &self.seat.socket {
            match socket.strip_prefix(socket_folder(&self.address.env)) {
                Ok(name) => command.arg("-L").arg(name),
                Err(_) => {
                    let server = self.seat.pane.as_ref().map_or(0, |pane| pane.id.server.pid);
                    command.env("TMUX", format!("{},{server},0", socket.display()))
                }
            };
        }
        command.args(["--class", notice.content.class.word(), "-m", &notice.external_text()]);
        dispatch(&mut command, self.address, |rc| match rc {
            0 => Some("dispatched by the sender, acceptance unknown"),
            2 => Some("the sender may or may not have submitted it"),
            _ => None,
        })
    }
}
