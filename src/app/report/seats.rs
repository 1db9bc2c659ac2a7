//! Finds every agent on the tmux servers that are known, and what it is doing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::identify::caller::Caller;
use crate::agents::identify::occupant::Occupant;
use crate::agents::identify::sighting::Sighting;
use crate::agents::identify::snapshot::PaneSnapshot;
use crate::app::lifecycle::sweep::Mode;
use crate::app::outbox::escorts;
use crate::app::seats::environment::stored_variables;
use crate::app::seats::prospects::Prospects;
use crate::app::{Context, Result};
use crate::domain::activity::Activity;
use crate::domain::name::Name;
use crate::domain::seat::{Address, Environment, Seat, TmuxSeat};
use crate::domain::time::WallTime;
use crate::domain::turn::{Failure, Plan};
use crate::sys::os::{clock, files};
use crate::sys::role::Role;
use crate::sys::state::memo;
use crate::sys::tmux::client::Tmux;
use crate::sys::tmux::pane::PaneInfo;
use crate::sys::tmux::sockets;

const MEMO: &str = "seats.json";

pub struct SeatReport {
    pub address: Address,
    pub agent: String,
    pub folder: Option<PathBuf>,
    pub activity: Activity,
    /// What the agent itself shows, whatever is on its way to it.
    pub own_activity: Activity,
    pub since: WallTime,
    pub failure: Option<Failure>,
    pub watches: Vec<Name>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memo {
    /// A process in the background has no variables of its own.
    env: Environment,
    sockets: BTreeSet<PathBuf>,
    looked_at: i64,
    /// By the key of each seat, its activity and when that began.
    seats: BTreeMap<String, (String, i64)>,
}

/// The variables that lead to the user's programs and tmux servers.
pub fn users_variables(ctx: &Context, caller: &Caller) -> Environment {
    let mut env = stored_variables(ctx, caller);
    if Role::is_own_process() {
        env.extend(memo::read::<Memo>(&ctx.paths, MEMO).env);
    }
    env
}

/// Has the sweeps use the caller's variables from now on.
pub fn remember_variables(ctx: &Context, caller: &Caller) -> Result<()> {
    let memo = Memo {
        env: stored_variables(ctx, caller),
        ..memo::read(&ctx.paths, MEMO)
    };
    Ok(memo::write(&ctx.paths, MEMO, &memo)?)
}

/// To mend is to remember what was seen, and to have a failed turn followed that nothing follows.
pub fn survey(ctx: &Context, mode: Mode) -> Result<Vec<SeatReport>> {
    let caller = ctx.caller();
    let earlier: Memo = memo::read(&ctx.paths, MEMO);
    let env = users_variables(ctx, &caller);
    let mut memo = Memo {
        env: if earlier.env.is_empty() {
            env.clone()
        } else {
            earlier.env.clone()
        },
        looked_at: clock::wall().as_millis(),
        ..Memo::default()
    };

    let mut candidates = earlier.sockets.clone();
    candidates.extend(sockets::running_servers(&env));
    candidates.extend(caller.socket.clone());
    for watch in ctx.store.watches()?.records {
        candidates.extend(
            watch
                .address
                .seat
                .tmux
                .as_ref()
                .and_then(|tmux| tmux.socket.clone()),
        );
    }

    let mut reports = Vec::new();
    for socket in candidates
        .iter()
        .filter(|socket| sockets::is_running(socket))
    {
        memo.sockets.insert(socket.clone());
        // A server that does not answer must not hide the others.
        for pane in (Tmux { socket, env: &env }).panes().unwrap_or_default() {
            let key = pane.id.seat_key();
            // A pane is listed once for each session that has its window.
            if memo.seats.contains_key(&key) {
                continue;
            }
            if let Some(report) = look_at(ctx, socket, &pane, &env, &earlier) {
                memo.seats
                    .insert(key, (report.activity.to_string(), report.since.as_millis()));
                reports.push(report);
            }
        }
    }
    if mode == Mode::Mend {
        ctx.record_failure(
            "noting the seats",
            memo::write(&ctx.paths, MEMO, &memo).map_err(Into::into),
        );
        for report in &reports {
            ctx.record_failure("following a turn", follow_if_failed(ctx, report));
        }
    }
    reports.sort_by_key(|report| report.address.seat.to_string());
    Ok(reports)
}

fn look_at(
    ctx: &Context,
    socket: &Path,
    pane: &PaneInfo,
    env: &Environment,
    earlier: &Memo,
) -> Option<SeatReport> {
    let occupant = Occupant::of(pane, &ctx.profiles);
    let agent = occupant.agent()?.clone();
    let prospects = Prospects::of(ctx, &pane.id.seat_key());
    let seat = Seat {
        tmux: Some(TmuxSeat {
            socket: Some(socket.into()),
            target: pane.id.id.clone(),
            session: pane.session.clone(),
            pane: Some(occupant.remember(pane)),
        }),
        conversation: prospects.conversation_of(&agent),
    };

    let snapshot = PaneSnapshot::of_occupant(Tmux { socket, env }, &pane.id, occupant);
    let sighting = snapshot
        .ok()
        .and_then(|snapshot| Sighting::in_pane(&snapshot, &seat));
    let activity = sighting
        .as_ref()
        .map_or(Activity::Unknown, |seen| prospects.activity(seen));
    let own_activity = sighting
        .as_ref()
        .map_or(Activity::Unknown, Sighting::activity);
    let failure = sighting
        .as_ref()
        .and_then(|seen| seen.turn.failure().cloned());
    let since = match (&failure, activity) {
        (Some(failure), Activity::Failed | Activity::Limited) => failure.first_at,
        _ => earlier.since(
            &seat.key(),
            activity,
            sighting.and_then(|seen| seen.wrote_at),
            &pane.tty,
        ),
    };
    Some(SeatReport {
        address: Address::of_seat(seat, env.clone()),
        agent: agent.name().into(),
        folder: agent.process.resolve("."),
        activity,
        own_activity,
        since,
        failure,
        watches: prospects.live_watches,
    })
}

impl Memo {
    /// When an activity began. If no look has seen that, the agent's last sign of life tells.
    fn since(
        &self,
        seat_key: &str,
        activity: Activity,
        wrote_at: Option<WallTime>,
        tty: &Path,
    ) -> WallTime {
        let before = self.seats.get(seat_key);
        if let Some((_, since)) = before.filter(|(word, _)| *word == activity.to_string()) {
            // An agent that has written since then has been at work in between.
            let wrote_at = wrote_at.filter(|_| activity != Activity::Working);
            return WallTime::from_millis(*since).max(wrote_at.unwrap_or_default());
        }
        // A dialog may blink, so the terminal's output counts only for lack of a transcript.
        let last_sign = wrote_at
            .or_else(|| files::written_at(tty))
            .unwrap_or(clock::wall());
        let last_look = before.map(|_| WallTime::from_millis(self.looked_at));
        last_sign
            .max(files::read_at(tty).unwrap_or_default())
            .max(last_look.unwrap_or_default())
    }
}

fn follow_if_failed(ctx: &Context, report: &SeatReport) -> Result<()> {
    let is_due = |failure: &Failure| {
        matches!(
            failure.plan(ctx.settings.continuing, clock::wall()),
            Plan::AskAt(_)
        )
    };
    let Address { seat, env, .. } = report.address.clone();
    if report.failure.as_ref().is_some_and(is_due)
        && !ctx.store.is_stand_in()
        && ctx.store.followed_turn(&seat.key())?.is_none()
    {
        escorts::follow(ctx, &ctx.address_of(seat, env)?)?;
    }
    Ok(())
}
