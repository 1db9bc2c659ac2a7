//! What a profile cannot say about Codex: its shared daemon, its sandbox and its queue.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::agents::{Agent, program_name};
use super::caller::Found;
use super::occupant;
use super::process::{self, Process};
use super::tmux::{self, PaneInfo, Tmux};
use crate::domain::profile::Verdict;
use crate::domain::seat::{Conversation, Environment};

pub const NAME: &str = "codex";
pub const HOME_VARIABLE: &str = "CODEX_HOME";
/// After Esc, `codex queue` succeeds but starts no turn.
pub const INTERRUPTED: &str = "Conversation interrupted";

fn has_argument(process: &Process, argument: &str) -> bool {
    process.arguments().iter().any(|given| given == argument)
}

/// The sandbox has its own pid namespace. Its variables are the same as an approved command's.
pub fn is_in_sandbox() -> bool {
    let first = Process::read(1).map(|init| init.arguments()).unwrap_or_default();
    first.first().is_some_and(|program| program_name(program) == "codex-linux-sandbox")
}

/// Under the daemon, finds the terminal program and the pane of the calling conversation, if only one can be it.
pub fn locate(found: &mut Found, env: &Environment) {
    let daemon = found.agent.as_ref().filter(|_| found.under_daemon);
    let Some((daemon, conversation)) = daemon.zip(found.caller.conversation.as_mut()) else { return };
    let clients = clients(daemon);
    let place = |client: &Agent| {
        let Some((socket, _)) = client.process.variable("TMUX").and_then(|value| tmux::server_of(&value)) else {
            return (clients.len() == 1).then_some((client.process.id, None));
        };
        let (tmux, id) = (Tmux { socket: &socket, env }, client.process.variable("TMUX_PANE")?);
        let (pane, capture) = tmux.capture(&tmux.panes().ok()?.into_iter().find(|pane| pane.id.id == id)?.id).ok()?;
        let shows =
            may_show(daemon, &conversation.id, &pane, occupant::verdict(client, &pane, &capture), clients.len() == 1);
        shows.then_some((client.process.id, Some((socket, pane.id))))
    };
    if let [(process, pane)] = &clients.iter().filter_map(place).collect::<Vec<_>>()[..] {
        (conversation.process, found.caller.agent) = (Some(*process), Some(*process));
        (found.socket, found.caller.pane) = pane.clone().unzip();
    }
}

/// The terminal programs that are attached to the daemon.
fn clients<'a>(daemon: &Agent<'a>) -> Vec<Agent<'a>> {
    if !has_argument(&daemon.process, "--managed-daemon") {
        return Vec::new();
    }
    let on_terminal = Process::all().filter(|process| process.foreground.is_some() && process.comm == NAME);
    let clients = on_terminal.filter(|process| !has_argument(process, "--no-daemon"));
    let clients = clients.map(|process| Agent { profile: daemon.profile, process });
    clients.filter(|client| client.folder() == daemon.folder()).collect()
}

/// Whether a client's pane can be the one whose turn is running this command.
/// Among several clients, its title must also have the name that Codex gave the thread.
fn may_show(daemon: &Agent, thread: &str, pane: &PaneInfo, verdict: Verdict, only_client: bool) -> bool {
    let titled = || thread_name(daemon, thread).is_some_and(|name| pane.title.contains(&format!("{name} |")));
    verdict != Verdict::Ready && (only_client || titled())
}

fn thread_name(daemon: &Agent, thread: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Entry {
        id: String,
        thread_name: String,
    }
    let index = std::fs::read_to_string(daemon.folder()?.join("session_index.jsonl")).ok()?;
    let mut entries = index.lines().rev().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    entries.find(|entry| entry.id == thread).map(|entry| entry.thread_name)
}

/// Whether anyone still has the conversation open: the queue would start a turn even if not.
/// The daemon keeps a thread's lock for a minute after its last client has quit.
pub fn is_open(conversation: &Conversation, env: &Environment) -> bool {
    let home = env.get(HOME_VARIABLE).map_or_else(|| Path::new(&env["HOME"]).join(".codex"), PathBuf::from);
    let lock = home.join(format!("thread-writer-locks/{}.lock", conversation.id));
    conversation.process.map_or_else(|| lock.exists(), process::is_alive)
}

pub fn queue_command(thread: &str, text: &str) -> Command {
    let mut command = Command::new(NAME);
    command.args(["queue", "--thread", thread, "--message", text]);
    command
}
