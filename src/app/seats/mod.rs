//! Turns what the caller said, and where it sits, into a seat.

mod sender;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

pub use self::sender::choose as choose_sender;
use super::Context;
use crate::domain::profile::Profile;
use crate::domain::seat::{Address, Caller, Environment, PaneId, Seat, TmuxSeat};
use crate::sys::occupant::{Occupant, is_in_line_mode};
use crate::sys::paths::variable;
use crate::sys::tmux::{self, PaneInfo, Tmux};
use crate::sys::{caller, codex};

pub struct Wish<'a> {
    pub session: Option<&'a str>,
    pub socket: Option<&'a str>,
    /// An external sender may have its own way to a session that is not found.
    pub may_be_missing: bool,
}

pub struct Resolved {
    pub seat: Seat,
    pub caller: Caller,
    pub warning: Option<String>,
}

pub fn resolve(wish: &Wish, env: &Environment, profiles: &[Profile]) -> Result<Resolved> {
    let mut found = caller::find(profiles);
    codex::locate(&mut found, env);
    let (caller, own_socket) = (found.caller, found.socket);
    let given = wish.socket.map(|socket| socket_path(socket, env)).transpose()?;
    let (target, sockets) = match (wish.session, caller.pane.as_ref().zip(own_socket)) {
        (Some(session), _) => (session, given.map_or_else(|| default_sockets(env), |socket| Ok(vec![socket]))?),
        (None, Some((pane, own))) if given.as_ref().is_none_or(|given| *given == own) => (pane.id.as_str(), vec![own]),
        (None, _) if given.is_some() => bail!("--socket needs --session, as the caller is in no pane of that server"),
        (None, _) => {
            let seat = Seat { tmux: None, conversation: caller.conversation.clone() };
            return Ok(Resolved { seat, caller, warning: None });
        }
    };
    let (socket, panes) = match find_server(target, &sockets, env)? {
        Ok(found) => found,
        Err(absence) if wish.may_be_missing => {
            let named = wish.socket.is_some() || variable(SOCKET_VARIABLE).is_some();
            let socket = sockets.into_iter().next().filter(|_| named);
            let tmux = Some(TmuxSeat { socket, target: target.into(), session: target.into(), pane: None });
            let warning = Some(format!("{absence}; it is left to the sender to reach it"));
            return Ok(Resolved { seat: Seat { tmux, conversation: None }, caller, warning });
        }
        Err(absence) => bail!("{absence}; see `tmux list-panes -a`, and check --session and --socket"),
    };
    let pane = choose_pane(target, &panes, caller.pane.as_ref(), profiles).context("the pane is gone")?;
    let (occupant, is_own) = (Occupant::of(pane, profiles), Some(&pane.id) == caller.pane.as_ref());
    let is_alone = panes.iter().filter(|other| other.session_id == pane.session_id).count() == 1;
    let target = if wish.session.is_none() && is_alone { &pane.session } else { target };
    let tmux = TmuxSeat {
        socket: Some(socket),
        target: target.into(),
        session: pane.session.clone(),
        pane: Some(occupant.remember(pane)),
    };
    let is_reached = match &occupant {
        Occupant::Agent(_) | Occupant::Shell => true,
        Occupant::OwnJob(_) => is_in_line_mode(pane),
        // A shell's job that is this very command.
        Occupant::Other(_) => is_own,
        Occupant::Dead => false,
    };
    let warning = (!is_reached && !wish.may_be_missing)
        .then(|| format!("the pane {occupant}, which is not typed into; while it does, notices stay in the inbox"));
    let conversation = caller.conversation.clone().filter(|_| is_own);
    Ok(Resolved { seat: Seat { tmux: Some(tmux), conversation }, caller, warning })
}

const SOCKET_VARIABLE: &str = "MOSAIC_TMUX_SOCKET";

/// A name as for `tmux -L`, or a path.
fn socket_path(socket: &str, env: &Environment) -> Result<PathBuf> {
    if socket.is_empty() {
        bail!("--socket is empty; give a name as for `tmux -L`, or a path");
    }
    let path = if socket.contains('/') { std::path::absolute(socket)? } else { tmux::socket_folder(env).join(socket) };
    Ok(path.canonicalize().unwrap_or(path))
}

fn default_sockets(env: &Environment) -> Result<Vec<PathBuf>> {
    if let Some(socket) = variable(SOCKET_VARIABLE) {
        return Ok(vec![socket_path(&socket, env)?]);
    }
    let own = variable("TMUX").and_then(|value| tmux::server_of(&value)?.0.canonicalize().ok());
    let mut sockets: Vec<_> = tmux::running_servers(env).into_iter().chain(own).collect();
    sockets.sort();
    sockets.dedup();
    Ok(sockets)
}

/// The only server that has the target, with its panes; or the reason why there is none.
fn find_server(
    target: &str,
    sockets: &[PathBuf],
    env: &Environment,
) -> Result<Result<(PathBuf, Vec<PaneInfo>), String>> {
    let mut absence = format!("no running tmux server has the session `{}`", target.escape_debug());
    let mut found = Vec::new();
    for socket in sockets {
        match (Tmux { socket, env }).panes() {
            Ok(panes) if panes.iter().any(|pane| pane.is_named_by(target)) => found.push((socket.clone(), panes)),
            Ok(_) if sockets.len() == 1 => {
                absence = format!("the tmux server at {} has no session `{}`", socket.display(), target.escape_debug());
            }
            Err(error) if sockets.len() == 1 => {
                absence = format!(
                    "cannot look for the session `{}` on the socket {}: {error}",
                    target.escape_debug(),
                    socket.display()
                );
            }
            _ => {}
        }
    }
    if found.len() > 1 {
        let listed: Vec<_> = found.iter().map(|(socket, _)| socket.display().to_string()).collect();
        bail!(
            "the session `{target}` is ambiguous, as several tmux servers have it: {}; choose one with --socket",
            listed.join(", ")
        );
    }
    Ok(found.pop().ok_or(absence))
}

/// Among those that the target names: the caller's own, else the only agent's, else the active one.
fn choose_pane<'a>(
    target: &str,
    panes: &'a [PaneInfo],
    own: Option<&PaneId>,
    profiles: &[Profile],
) -> Option<&'a PaneInfo> {
    let named: Vec<_> = panes.iter().filter(|pane| pane.is_named_by(target)).collect();
    if let Some(pane) = named.iter().find(|pane| named.len() == 1 || Some(&pane.id) == own) {
        return Some(pane);
    }
    let agents: Vec<_> =
        named.iter().filter(|pane| matches!(Occupant::of(pane, profiles), Occupant::Agent(_))).collect();
    match agents[..] {
        [only] => Some(only),
        _ => named.into_iter().max_by_key(|pane| (pane.window_active, pane.active)),
    }
}

/// If the seat's session was restarted, moves its watches and notices to the new one.
pub fn follow_restart(ctx: &Context, address: &Address) -> Result<bool> {
    let Some(successor) = successor(address, ctx.profiles()) else { return Ok(false) };
    let old = address.seat.key();
    ctx.store.write(|| {
        for mut watch in ctx.store.watches()?.into_iter().filter(|watch| watch.address.seat.key() == old) {
            watch.address.seat.tmux = Some(successor.clone());
            ctx.store.save_watch(&watch)?;
            ctx.log(&watch.name, &format!("its session was restarted; the seat is now {}", watch.address.seat))?;
        }
        for mut notice in ctx.store.open_notices()?.into_iter().filter(|notice| notice.address.seat.key() == old) {
            notice.address.seat.tmux = Some(successor.clone());
            ctx.store.save_notice(&notice)?;
        }
        Ok(true)
    })
}

fn successor(address: &Address, profiles: &[Profile]) -> Option<TmuxSeat> {
    let (seat, old) = (address.seat.tmux.as_ref()?, address.seat.pane()?);
    let socket: &Path = seat.socket.as_ref()?;
    let mut panes = Tmux { socket, env: &address.env }.panes().ok()?;
    if panes.iter().any(|pane| pane.id == old.id) {
        return None;
    }
    // In the same run of a session, the pane was closed, and its neighbours are other seats.
    panes.retain(|pane| pane.id.server != old.id.server || pane.session_id != old.session_id);
    let target = if seat.target.contains('%') { &seat.session } else { &seat.target };
    let pane = choose_pane(target, &panes, None, profiles)?;
    let mut remembered = Occupant::of(pane, profiles).remember(pane);
    remembered.had_agent |= old.had_agent;
    Some(TmuxSeat { target: target.clone(), pane: Some(remembered), ..seat.clone() })
}
