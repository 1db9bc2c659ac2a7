//! Finds out who is calling, from the environment and process ancestry alone.

use std::path::PathBuf;

use super::agents::Agent;
use super::paths::variable;
use super::process::Process;
use super::tmux;
use crate::domain::profile::Profile;
use crate::domain::seat::{Caller, Conversation, PaneId};

pub struct Found<'a> {
    pub caller: Caller,
    /// That of the caller's pane.
    pub socket: Option<PathBuf>,
    pub agent: Option<Agent<'a>>,
    /// An agent's server runs this command, so nothing here leads to its pane.
    pub under_daemon: bool,
}

pub fn find(profiles: &[Profile]) -> Found<'_> {
    let server = variable("TMUX").and_then(|value| tmux::server_of(&value));
    let is_server = |process: &Process| server.as_ref().is_some_and(|(_, pid)| *pid == process.id.pid);
    let own = Process::own();
    let mut line: Vec<_> = std::iter::once(own.clone()).chain(own.ancestors()).collect();
    // Whatever started the server is outside the pane.
    let server_process = line.iter().position(is_server).and_then(|at| line.drain(at..).next());

    let mut agents: Vec<_> = line[1..].iter().filter_map(|process| Agent::recognise(process, profiles)).collect();
    // An agent and the wrappers that started it are one job.
    agents.dedup_by_key(|agent| (agent.profile.name.clone(), agent.process.group));
    let under_daemon = agents.first().is_some_and(Agent::is_server);
    // An agent that another agent started does not own the pane.
    let in_pane = agents.len() < 2 && !under_daemon;
    let pane = server_process.zip(line.last()).filter(|_| in_pane).and_then(|(server, root)| {
        let id = variable("TMUX_PANE")?;
        // tmux also runs jobs, as for its status line, but they have no terminal.
        let confirmed = root.foreground.is_some() && root.variable("TMUX_PANE").is_none_or(|given| given == id);
        confirmed.then_some(PaneId { server: server.id, id })
    });

    let agent = agents.into_iter().next();
    let process = agent.as_ref().filter(|_| !under_daemon).map(|agent| agent.process.id);
    let of = |profile: &Profile| {
        let id = variable(profile.conversation_variable.as_deref()?)?;
        Some(Conversation { agent: profile.name.clone(), id, process })
    };
    // Such variables are inherited, also by other agents and by a tmux server that an agent started.
    let conversation = match &agent {
        Some(agent) => of(agent.profile),
        None if pane.is_none() => profiles.iter().find_map(of),
        None => None,
    };
    let socket = server.map(|(socket, _)| socket).filter(|_| pane.is_some());
    Found { caller: Caller { pane, conversation, agent: process }, socket, agent, under_daemon }
}
