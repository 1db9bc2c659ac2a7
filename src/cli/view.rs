//! Watches and notices as users see them. The keys of the JSON are a contract.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::output::rfc3339;
use crate::domain::name::Name;
use crate::domain::notice::{Class, Notice, Stage};
use crate::domain::text::{clip, counted, one_line};
use crate::domain::time::{Millis, format_span};
use crate::domain::watch::{Kind, SchedulerKind, State, Watch};

#[derive(Serialize)]
pub struct WatchView<'a> {
    pub name: &'a Name,
    pub kind: Kind,
    pub state: State,
    pub scheduler: SchedulerKind,
    pub seat: String,
    pub socket: Option<&'a Path>,
    pub source: String,
    pub class: Class,
    pub armed_at: String,
    pub deadline: String,
    pub ended_at: Option<String>,
    pub last_rc: Option<i32>,
    pub ticks: u64,
    pub lines: u64,
    pub matches: u64,
    /// Matches that are counted but no longer kept.
    pub dropped: u64,
    /// Matches and notices.
    pub unread: u64,
    /// Why its next notice has not gone out.
    pub held: Option<&'a str>,
    #[serde(skip)]
    pub watch: &'a Watch,
}

fn hold(notice: &Notice) -> Option<&str> {
    (notice.stage == Stage::Pending).then(|| notice.transit.reason.as_deref().unwrap_or("on its way"))
}

impl<'a> WatchView<'a> {
    pub fn of(watch: &'a Watch, notices: &[&'a Notice]) -> Self {
        let Watch { name, state, address, spec, progress, .. } = watch;
        Self {
            name,
            kind: spec.kind(),
            state: *state,
            scheduler: address.scheduler,
            seat: address.seat.to_string(),
            socket: address.seat.tmux.as_ref().and_then(|tmux| tmux.socket.as_deref()),
            source: spec.source.to_string(),
            class: spec.class,
            armed_at: rfc3339(spec.armed_at),
            deadline: rfc3339(spec.deadline()),
            ended_at: progress.ended_at.map(rfc3339),
            last_rc: progress.last_rc,
            ticks: progress.probing.ticks,
            lines: progress.lines,
            matches: progress.matches,
            dropped: watch.dropped_matches(),
            unread: notices.iter().filter(|notice| notice.stage.is_unread()).map(|notice| notice.weight()).sum(),
            held: notices.iter().find_map(|notice| hold(notice)),
            watch,
        }
    }

    pub fn all(watches: &'a [Watch], notices: &'a [Notice]) -> Vec<Self> {
        let mut by_watch: HashMap<&str, Vec<&Notice>> = HashMap::new();
        notices.iter().for_each(|notice| by_watch.entry(notice.watch.as_str()).or_default().push(notice));
        watches
            .iter()
            .map(|watch| Self::of(watch, by_watch.get(watch.name.as_str()).map_or(&[], Vec::as_slice)))
            .collect()
    }

    pub fn time_left(&self, now: Millis) -> String {
        if self.state.has_ended() { "-".into() } else { format_span(self.watch.spec.deadline() - now) }
    }

    pub fn progress(&self) -> String {
        if self.kind != Kind::Condition {
            let dropped = if self.dropped > 0 { format!(" ({} dropped)", self.dropped) } else { String::new() };
            return format!(
                "{}{dropped} in {}",
                counted(self.matches, "match", "matches"),
                counted(self.lines, "line", "lines")
            );
        }
        self.last_rc.map_or("-".into(), |rc| format!("{}, rc={rc}", counted(self.ticks, "tick", "ticks")))
    }

    /// What needs attention, or else what is watched.
    pub fn note(&self) -> String {
        match (self.held, self.unread) {
            (Some(reason), _) => format!("held: {}", one_line(reason)),
            (None, 0) => one_line(&clip(&self.source, 60)),
            (None, unread) => format!("{unread} unread"),
        }
    }
}

#[derive(Serialize)]
pub struct NoticeView<'a> {
    pub watch: &'a Name,
    pub class: Class,
    pub text: String,
    pub matches: u64,
    pub seat: String,
    pub at: String,
    pub stage: Stage,
    /// Why it is held, or why it is in the inbox.
    pub reason: Option<&'a str>,
}

impl<'a> NoticeView<'a> {
    pub fn of(notice: &'a Notice) -> Self {
        Self {
            watch: &notice.watch,
            class: notice.content.class,
            text: notice.full_text(),
            matches: notice.content.matches,
            seat: notice.address.seat.to_string(),
            at: rfc3339(notice.transit.since),
            stage: notice.stage,
            reason: hold(notice).or(notice.transit.reason.as_deref()),
        }
    }
}
