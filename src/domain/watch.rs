//! A watch: what was asked for, and how far it has come.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::condition::{Condition, Probing};
use super::digest::Digest;
use super::name::Name;
use super::notice::{Class, Content};
use super::pattern::Pattern;
use super::seat::{Address, ProcessId};
use super::text::{clip, one_line};
use super::time::{Millis, SECOND, Uptime, format_span};
use super::word_enum;

word_enum!(State {
    Armed = "armed",
    Stale = "stale",
    /// Never stored: what a live watch shows as while its scheduler cannot be asked.
    Unknown = "unknown",
    Met = "met",
    TimedOut = "timed-out",
    Broken = "broken",
    DeliveryFailed = "delivery-failed",
    Stopped = "stopped",
    Exited = "exited",
    SeatGone = "seat-gone",
});

impl State {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Armed | Self::Stale | Self::Unknown)
    }
}

word_enum!(SchedulerKind { Systemd = "systemd", Embedded = "embedded" });

word_enum!(Kind { Condition = "condition", File = "file", Command = "command" });

/// Random, and new for each arming, so that a late tick cannot touch a later watch of its name.
pub type WatchId = i64;

#[derive(Clone, Debug)]
pub struct Watch {
    pub id: WatchId,
    pub name: Name,
    pub state: State,
    pub address: Address,
    pub spec: Spec,
    pub progress: Progress,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub source: Source,
    pub message: String,
    pub class: Class,
    pub armed_at: Millis,
    pub timeout: Millis,
    pub quiet_timeout: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Probe(Condition),
    Exit(ProcessId),
    Path(PathBuf),
    Lines(Lines),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lines {
    pub origin: Origin,
    pub pattern: Option<Pattern>,
    pub excludes: Vec<Pattern>,
    pub encoding: Option<String>,
    pub wake: bool,
    pub once: bool,
    pub stall: Option<Millis>,
    /// The agent that armed it, with which it ends.
    pub owner: Option<ProcessId>,
    pub limits: LineLimits,
}

#[cfg(test)]
impl Lines {
    /// A watch on a file, with no pattern and no options.
    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self {
            origin: Origin::File(path.into()),
            pattern: None,
            excludes: Vec::new(),
            encoding: None,
            wake: false,
            once: false,
            stall: None,
            owner: None,
            limits: super::settings::Settings::default().lines,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    File(PathBuf),
    Command { text: String, cwd: PathBuf, pty: bool },
}

/// The settings as of `add`, so that a later edit cannot disturb a running watch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LineLimits {
    pub poll: Millis,
    pub cooldown: Millis,
    pub max_matches: usize,
    pub max_log_lines: usize,
    pub match_chars: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// When it was last scheduled or ticked.
    pub seen: Uptime,
    pub ended_at: Option<Millis>,
    /// When a wake of this watch last left the outbox.
    pub woke_at: Option<Millis>,
    pub last_rc: Option<i32>,
    pub probing: Probing,
    pub lines: u64,
    pub matches: u64,
    pub checkpoint: Option<Checkpoint>,
}

/// A place in a followed file, known by content so that it can be found again after a rotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub inode: u64,
    pub position: u64,
    /// Of the first bytes of the file, and of the last ones before `position`.
    pub head: Digest,
    pub tail: Digest,
    /// How many bytes before `position` belong to a line that is not matched yet.
    pub unfinished: u64,
    pub after_cr: bool,
    /// Rotated files made after this time, in nanoseconds, have not been read.
    pub read_until: u64,
}

/// How a watch ends: its state, the reason for its log, and its last notice.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub state: State,
    pub why: String,
    pub notice: Option<Content>,
}

impl Ending {
    pub fn silent(state: State, why: impl Into<String>) -> Self {
        Self { state, why: why.into(), notice: None }
    }

    pub fn with(state: State, notice: Content) -> Self {
        Self { state, why: notice.text.clone(), notice: Some(notice) }
    }
}

impl Spec {
    pub fn deadline(&self) -> Millis {
        self.armed_at + self.timeout
    }

    pub fn timed_out(&self) -> Ending {
        let why = format!("timeout after {}s", self.timeout as f64 / SECOND as f64);
        if self.quiet_timeout {
            return Ending::silent(State::TimedOut, why);
        }
        Ending::with(State::TimedOut, Content::note(format!("{why}; the watch has ended")))
    }

    /// The notice that the seat asked for.
    pub fn met(&self) -> Content {
        Content::new(self.class, &self.message)
    }

    pub fn kind(&self) -> Kind {
        match &self.source {
            Source::Lines(Lines { origin: Origin::File(_), .. }) => Kind::File,
            Source::Lines(_) => Kind::Command,
            _ => Kind::Condition,
        }
    }

    pub fn condition(&self) -> Option<&Condition> {
        match &self.source {
            Source::Probe(condition) => Some(condition),
            _ => None,
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match &self.source {
            Source::Lines(lines) => Some(lines),
            _ => None,
        }
    }
}

impl Watch {
    pub fn dropped_matches(&self) -> u64 {
        self.spec.lines().map_or(0, |lines| self.progress.matches.saturating_sub(lines.limits.max_matches as u64))
    }

    pub fn summary(&self) -> String {
        let Self { spec, address, .. } = self;
        let interval = spec.condition().map(|condition| format!(", interval {}", format_span(condition.interval)));
        let (source, timeout) = (clip(&one_line(&spec.source.to_string()), 200), format_span(spec.timeout));
        format!(
            "{source}{}, timeout {timeout}, seat {}, scheduler {}",
            interval.unwrap_or_default(),
            address.seat,
            address.scheduler
        )
    }

    /// Whether a tick that was due has not started for three intervals of awake time.
    pub fn is_overdue(&self, now: Uptime) -> bool {
        let idle = now.since(self.progress.seen);
        self.spec.condition().zip(idle).is_some_and(|(condition, idle)| idle > 4 * condition.interval)
    }

    pub fn stale_note(&self, cause: &str) -> Content {
        let name = &self.name;
        let revive = match self.spec.kind() {
            Kind::Command => "`agent-watch resume` never runs a command again, so add it anew",
            _ => "Run `agent-watch resume` to arm it again",
        };
        Content::note(format!(
            "stale: {cause}, so nothing is watching. {revive}, or `agent-watch stop {name}` to retire it"
        ))
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Command { text, .. } => text.fmt(f),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Probe(condition) => condition.command.fmt(f),
            Self::Exit(process) => write!(f, "exit of process {}", process.pid),
            Self::Path(path) => write!(f, "path {}", path.display()),
            Self::Lines(Lines { pattern: Some(pattern), origin, .. }) => write!(f, "{pattern} in {origin}"),
            Self::Lines(lines) => lines.origin.fmt(f),
        }
    }
}
