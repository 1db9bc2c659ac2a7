//! The sender that hands a notice to a pane, in the one way that is harmless for what runs there.

use std::time::Duration;

use super::paste::{AgentPaste, paste, refused_by_tmux};
use super::sender::{Sender, run_queue};
use crate::agents::identify::occupant::{Occupant, only_copies_input};
use crate::agents::identify::service;
use crate::agents::identify::snapshot::PaneSnapshot;
use crate::agents::profile::catalog::Profiles;
use crate::agents::profile::rules::PromptState;
use crate::agents::routes::choice::{WAITS_FOR_HOOK, queue_route};
use crate::agents::routes::inbox_socket::InboxSocket;
use crate::agents::routes::queue::QueueRoute;
use crate::domain::notice::message::{Wording, count_in_one_wake, wake_message};
use crate::domain::notice::{Notice, Outcome, plain_reader};
use crate::domain::seat::Address;
use crate::sys::os::{process, wait};
use crate::sys::state::paths::Paths;
use crate::sys::tmux::{client, terminal};

/// A plain reader gets this long to read its line.
const READ_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Builtin<'a> {
    pub address: &'a Address,
    pub profiles: &'a Profiles,
    pub paths: &'a Paths,
}

impl Sender for Builtin<'_> {
    fn obstacle(&self, snapshot: &PaneSnapshot) -> Option<String> {
        if let Some(reason) = self.other_conversation(snapshot) {
            return Some(reason);
        }
        let obstacle = snapshot.typing_obstacle()?;
        if self.queue_past_draft(snapshot).is_some()
            || self.socket_past_obstacle(snapshot).is_some()
        {
            return None;
        }
        Some(obstacle)
    }

    fn types_at_prompt(&self) -> bool {
        true
    }

    fn count_at_once(&self, notices: &[Notice]) -> usize {
        count_in_one_wake(notices)
    }

    fn send(&self, notices: &[Notice]) -> Outcome {
        // Claiming the notices took time, so the pane is looked at again.
        let snapshot = match self.look() {
            Ok(Some(snapshot)) => snapshot,
            Ok(None) => return self.send_without_pane(notices),
            Err(error) => return refused_by_tmux(&error),
        };
        if let Some(reason) = self.other_conversation(&snapshot) {
            return Outcome::Held(reason);
        }
        if let Some(obstacle) = snapshot.typing_obstacle() {
            return self.send_without_keys(&snapshot, notices, obstacle);
        }
        match &snapshot.occupant {
            Occupant::Agent(agent) => {
                let paste = AgentPaste {
                    address: self.address,
                    profiles: self.profiles,
                    before: &snapshot,
                    agent,
                };
                paste.submit(&wake_message(notices, Wording::Full))
            }
            Occupant::Shell => self.print_for_shell(&snapshot, notices),
            Occupant::OwnJob(_) if self.is_plain_reader(&snapshot) => {
                self.type_to_reader(&snapshot, notices)
            }
            Occupant::Dead => owe(&snapshot, notices),
            _ if self.was_for_agent(notices) => owe(&snapshot, notices),
            other => leave(
                &snapshot,
                notices,
                format!("the pane {other}, so nothing was typed"),
            ),
        }
    }
}

impl Builtin<'_> {
    fn look(&self) -> Result<Option<PaneSnapshot<'_>>, client::Error> {
        PaneSnapshot::take(self.address, self.profiles)
    }

    /// The reason to hold a notice whose conversation is in a tab that is not on the screen.
    fn other_conversation(&self, snapshot: &PaneSnapshot) -> Option<String> {
        let agent = snapshot.occupant.agent()?;
        if !service::hides_conversation(agent, &self.address.seat) {
            return None;
        }
        Some(format!("{} shows another conversation", agent.name()))
    }

    fn open_queue(&self) -> Option<QueueRoute<'_>> {
        queue_route(self.address, self.profiles).filter(|queue| queue.is_open(&self.address.env))
    }

    fn queue_past_draft(&self, snapshot: &PaneSnapshot) -> Option<QueueRoute<'_>> {
        self.open_queue()
            .filter(|queue| queue.gets_past_draft(snapshot))
    }

    /// In a turn, a dialog or a menu the agent would only queue the wake, where `stop` cannot retract it.
    fn socket_past_obstacle(&self, snapshot: &PaneSnapshot) -> Option<InboxSocket> {
        match snapshot.prompt? {
            PromptState::Busy | PromptState::Dialog | PromptState::Menu => None,
            _ => InboxSocket::of(snapshot.occupant.agent()?, self.paths),
        }
    }

    fn send_without_keys(
        &self,
        snapshot: &PaneSnapshot,
        notices: &[Notice],
        obstacle: String,
    ) -> Outcome {
        if let Some(queue) = self.queue_past_draft(snapshot) {
            return self.send_to_queue(queue, notices);
        }
        match self.socket_past_obstacle(snapshot) {
            Some(socket) => send_to_socket(socket, notices),
            None => Outcome::Held(obstacle),
        }
    }

    fn send_without_pane(&self, notices: &[Notice]) -> Outcome {
        if let Some(queue) = self.open_queue() {
            return self.send_to_queue(queue, notices);
        }
        if queue_route(self.address, self.profiles).is_some() {
            return Outcome::Owed("the conversation is not open".into());
        }
        match InboxSocket::of_seat(&self.address.seat, self.profiles, self.paths) {
            Some(socket) => send_to_socket(socket, notices),
            None => Outcome::Owed(WAITS_FOR_HOOK.into()),
        }
    }

    fn send_to_queue(&self, queue: QueueRoute, notices: &[Notice]) -> Outcome {
        let text = wake_message(notices, Wording::Full);
        run_queue(&queue, &text, &self.address.env)
    }

    fn print_for_shell(&self, snapshot: &PaneSnapshot, notices: &[Notice]) -> Outcome {
        let line = format!("\r\n{}\r\n", wake_message(notices, Wording::Full));
        if let Err(error) = terminal::print(&snapshot.pane, &line) {
            return leave(
                snapshot,
                notices,
                format!("cannot print on the pane's terminal: {error}"),
            );
        }
        let detail = "printed on the terminal of a shell";
        if self.was_for_agent(notices) {
            return Outcome::PrintedAndOwed(detail.into());
        }
        Outcome::sent(0, detail)
    }

    fn was_for_agent(&self, notices: &[Notice]) -> bool {
        self.address.seat.is_for_agent() || notices.iter().any(|notice| notice.delivery.saw_agent)
    }

    /// Whether the pane's job is still the one that was armed for, and looks ready to read a line.
    fn is_plain_reader(&self, snapshot: &PaneSnapshot) -> bool {
        let pane = &snapshot.pane;
        let Some(armed) = self.address.seat.pane() else {
            return false;
        };
        let is_same_job = armed.had_plain_job
            && armed
                .root
                .is_some_and(|root| root.pid == pane.pid && process::is_alive(root));
        let takes_lines = !pane.is_input_off
            && !pane.is_frozen()
            && pane.cursor.column == 0
            && terminal::is_in_line_mode(pane);
        // Unread input shows that nothing reads, and taking our line back would destroy it too.
        is_same_job && takes_lines && !terminal::has_unread_line(pane)
    }

    fn type_to_reader(&self, snapshot: &PaneSnapshot, notices: &[Notice]) -> Outcome {
        let PaneSnapshot { pane, occupant, .. } = snapshot;
        let wording = if only_copies_input(pane) {
            Wording::OwnWords
        } else if asks_nothing(snapshot) {
            Wording::Defused
        } else {
            let reason = format!(
                "the pane {occupant}, which may be asking a question, so nothing was typed"
            );
            return leave(snapshot, notices, reason);
        };
        if let Err(outcome) = paste(snapshot, &format!("{}\n", wake_message(notices, wording))) {
            return outcome;
        }

        // Once tmux has answered again, it has written the line to the terminal.
        let is_pane_there = self.look().is_ok();
        if !wait::until(READ_TIMEOUT, || !terminal::has_unread_line(pane)) {
            // A shell that comes later would run the line.
            terminal::discard_input(pane);
            let reason =
                format!("the pane {occupant}, which did not read the line, so it was taken back");
            return leave(snapshot, notices, reason);
        }
        if !is_pane_there {
            return Outcome::Unknown("the pane went away as it was typed".into());
        }
        Outcome::sent(0, "typed, and the program read it")
    }
}

fn send_to_socket(socket: InboxSocket, notices: &[Notice]) -> Outcome {
    let written = "written to the agent's inbox socket";
    match socket.send(&wake_message(notices, Wording::Full)) {
        Ok(true) => Outcome::sent(0, format!("{written}, and its transcript shows it")),
        Ok(false) => {
            Outcome::Unconfirmed(format!("{written}, but its transcript does not show it"))
        }
        // The agent acts only on a whole line.
        Err(error) => Outcome::Failed {
            rc: 1,
            detail: format!("the agent's inbox socket: {error}"),
        },
    }
}

fn asks_nothing(snapshot: &PaneSnapshot) -> bool {
    if snapshot.pane.screen(&snapshot.capture).text.is_empty() {
        return true;
    }
    snapshot
        .tmux
        .joined_text(&snapshot.pane)
        .is_ok_and(|text| plain_reader::asks_nothing(&text))
}

/// Leaves the notices in the inbox, and says so in the status line.
fn leave(snapshot: &PaneSnapshot, notices: &[Notice], reason: String) -> Outcome {
    point_to_inbox(snapshot, notices);
    Outcome::Left(reason)
}

/// Like [`leave`], for a seat whose program is gone and may come back.
fn owe(snapshot: &PaneSnapshot, notices: &[Notice]) -> Outcome {
    point_to_inbox(snapshot, notices);
    Outcome::Owed(format!(
        "the pane {}, so nothing was typed",
        snapshot.occupant
    ))
}

fn point_to_inbox(snapshot: &PaneSnapshot, notices: &[Notice]) {
    let name = &notices[0].watch;
    snapshot.show_status_message(&format!("[watch:{name}] has news: run agent-watch inbox"));
}
