//! A watch: what was asked for, and how far it has come.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use strum::Display;

use super::checks::condition::{Check, CheckHistory, Condition};
use super::checks::path_wait::PathWait;
use super::checks::reminder::Reminder;
use super::checks::shell::{ShellCheck, end_of};
use super::ending::{Ending, State};
use super::job::Job;
use super::lines::source::{Checkpoint, Lines, Origin};
use super::name::Name;
use super::notice::content::{Class, Content};
use super::notice::exchange::Author;
use super::seat::{Address, ProcessId};
use super::text::{clip, one_line};
use super::time::{Uptime, WallTime, format_duration};

const DEADLINE_GRACE: Duration = Duration::from_secs(5);

/// Each arming gets a new random id, so that a late tick cannot touch a later watch of its name.
/// The note about a stale watch begins with this.
pub const STALE_NOTE: &str = "stale: ";

pub type WatchId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Condition,
    File,
    Command,
    Job,
    Message,
}

impl Kind {
    /// Such a watch cannot be armed again, as a command is never run a second time.
    pub fn runs_command(self) -> bool {
        matches!(self, Self::Command | Self::Job)
    }
}

#[derive(Clone, Debug)]
pub struct Watch {
    pub id: WatchId,
    pub name: Name,
    pub state: State,
    pub address: Address,
    pub spec: Spec,
    pub progress: Progress,
}

/// What was asked for.
#[derive(Clone, Debug)]
pub struct Spec {
    pub source: Source,
    pub message: String,
    /// The seat's own words for a timeout, a break or a failure.
    pub otherwise: Option<String>,
    pub class: Class,
    pub armed_at: WallTime,
    pub timeout: Duration,
    pub quiet_timeout: bool,
    /// It was armed without approval, so its own words are trusted no more than watched text.
    pub is_confined: bool,
}

/// What is watched. A condition has ticks, and each of the others has a follower.
#[derive(Clone, Debug)]
pub enum Source {
    Condition(Condition),
    Exit(ProcessId),
    Path(PathWait),
    Lines(Lines),
    /// Nothing is watched. The record only gives the messages of `send` a name and a log.
    Message(Author),
}

/// How far a watch has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// When it was last scheduled or ticked.
    pub active_at: Uptime,
    pub ended_at: Option<WallTime>,
    /// When a wake of this watch last left the outbox.
    pub woke_at: Option<WallTime>,
    pub last_rc: Option<i32>,
    pub checks: CheckHistory,
    pub lines: u64,
    pub matches: u64,
    pub checkpoint: Option<Checkpoint>,
}

impl Spec {
    pub fn deadline(&self) -> WallTime {
        self.armed_at + self.timeout
    }

    /// The notice that the seat asked for.
    pub fn met_notice(&self) -> Content {
        let Some(job) = self.job() else {
            return Content::new(self.class, &self.message);
        };
        // With `--ready`, the message is about readiness alone.
        let message = self.own_message().filter(|_| job.ready.is_none());
        Content::new(self.class, format!("job still running: {}", job.quoted()))
            .noting(message)
            .followed_by(":")
    }

    /// The message, unless it was made from the source.
    pub fn own_message(&self) -> Option<&str> {
        if self.message == self.source.default_message() {
            return None;
        }
        Some(&self.message)
    }

    /// Adds what was waited for, since its reader may have forgotten that.
    pub fn with_subject(&self, notice: Content) -> Content {
        let more = match self.job() {
            Some(job) => job.with_log(&format!("; the job was {}", job.quoted())),
            None => format!("; it was waiting for: {}", self.source.clipped()),
        };
        notice.followed_by(&more)
    }

    /// An ending that is not the one that was waited for. It never has the seat's message.
    pub fn bad_ending(&self, state: State, notice: Content) -> Ending {
        let reason = notice.text.clone();
        let notice = self.with_subject(notice).noting(self.otherwise.as_deref());
        Ending {
            state,
            reason,
            notice: Some(notice),
        }
    }

    pub fn kind(&self) -> Kind {
        match self.lines().map(|lines| &lines.origin) {
            Some(Origin::File(_)) => Kind::File,
            Some(Origin::Command { .. }) => Kind::Command,
            Some(Origin::Job(_)) => Kind::Job,
            None if matches!(self.source, Source::Message(_)) => Kind::Message,
            None => Kind::Condition,
        }
    }

    pub fn condition(&self) -> Option<&Condition> {
        match &self.source {
            Source::Condition(condition) => Some(condition),
            _ => None,
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match &self.source {
            Source::Lines(lines) => Some(lines),
            _ => None,
        }
    }

    pub fn shell_check(&self) -> Option<&ShellCheck> {
        match &self.condition()?.check {
            Check::Shell(shell) => Some(shell),
            _ => None,
        }
    }

    pub fn reminder(&self) -> Option<Reminder> {
        match self.condition()?.check {
            Check::Reminder(reminder) => Some(reminder),
            _ => None,
        }
    }

    /// Lets the timeout count from now. A single reminder gets the one that ends at its time.
    pub fn arm_at(&mut self, now: WallTime) {
        self.armed_at = now;
        if let Some(timeout) = self.reminder().and_then(|reminder| reminder.timeout(now)) {
            self.timeout = timeout;
        }
    }

    pub fn job(&self) -> Option<&Job> {
        match &self.lines()?.origin {
            Origin::Job(job) => Some(job),
            _ => None,
        }
    }

    /// The variables whose values are kept outside the store.
    pub fn secret_names(&self) -> &[String] {
        match self.condition().map(|condition| &condition.check) {
            Some(Check::Shell(shell)) => &shell.secrets,
            Some(Check::Github(github)) => &github.secrets,
            _ => &[],
        }
    }

    /// The pause between ticks, for a watch that has ticks.
    pub fn interval(&self) -> Option<Duration> {
        Some(self.condition()?.schedule.interval)
    }

    pub fn repeats(&self) -> bool {
        self.condition()
            .is_some_and(|condition| condition.schedule.repeat)
    }
}

impl Watch {
    pub fn timeout_ending(&self) -> Ending {
        let seconds = self.spec.timeout.as_millis() as f64 / 1000.0;
        let reason = format!("timeout after {seconds}s");
        if self.spec.quiet_timeout {
            return Ending::silent(State::TimedOut, reason);
        }
        let mut notice = Content::note(format!("{reason}; the watch has ended"));
        if self.spec.kind() == Kind::Job {
            notice = notice.followed_by(", and its job was killed unfinished");
        } else if self.spec.reminder().is_some() {
            notice = notice.followed_by(", so no more reminders come");
        } else if self.spec.condition().is_some()
            && let Some(rc) = self.progress.last_rc
        {
            notice = notice.followed_by(&format!("; last probe: rc={rc}"));
            notice.output = end_of(&self.progress.checks.last_output);
        }
        Ending {
            reason,
            ..self.spec.bad_ending(State::TimedOut, notice)
        }
    }

    /// How many matches were counted but are no longer kept.
    pub fn dropped_matches(&self) -> u64 {
        match self.spec.lines() {
            Some(lines) => self
                .progress
                .matches
                .saturating_sub(lines.limits.max_matches as u64),
            None => 0,
        }
    }

    pub fn summary(&self) -> String {
        let mut parts = vec![self.spec.source.clipped()];
        if let Some(interval) = self.spec.interval()
            && self.spec.reminder().is_none()
        {
            parts.push(format!("interval {}", format_duration(interval)));
        }
        parts.push(format!("timeout {}", format_duration(self.spec.timeout)));
        parts.push(format!("seat {}", self.address.seat));
        parts.push(format!("scheduler {}", self.address.scheduler));
        if let Some(shell) = self.spec.shell_check() {
            parts.push(format!("folder {}", shell.cwd.display()));
        }
        parts.join(", ")
    }

    /// Whether a tick that was due has not started for three more intervals of awake time.
    pub fn is_overdue(&self, now: Uptime) -> bool {
        match (self.spec.interval(), now.since(self.progress.active_at)) {
            (Some(interval), Some(idle)) => idle > 4 * interval,
            _ => false,
        }
    }

    /// Whether a follower should long have ended the watch for its timeout.
    pub fn has_missed_deadline(&self, wall: WallTime, uptime: Uptime) -> bool {
        // After a suspend of the whole machine, only the time of day is past the deadline.
        let awake_for = uptime.since(self.progress.active_at).unwrap_or_default();
        self.spec.condition().is_none()
            && wall > self.spec.deadline() + DEADLINE_GRACE
            && awake_for > self.spec.timeout + DEADLINE_GRACE
    }

    /// Says that the watch was retired, since its seat would otherwise go on waiting for it.
    pub fn retirement_notice(&self) -> Content {
        let mut text = "the watch has ended: its seat could not be reached".to_owned();
        if !self.spec.kind().runs_command() {
            text += &format!(". Run `agent-watch rearm {}` to arm it again", self.name);
        }
        Content::note(text)
    }

    pub fn stale_notice(&self, cause: &str) -> Content {
        let name = &self.name;
        let remedy = match self.spec.kind() {
            Kind::Command => "`agent-watch resume` never runs a command again, so add it anew",
            Kind::Job => {
                "The job is lost: nobody knows how it ended, and it is never run again. Run it anew"
            }
            _ => "Run `agent-watch resume` to arm it again",
        };
        self.spec.with_subject(Content::note(format!(
            "{STALE_NOTE}{cause}, so nothing is watching. \
             {remedy}, or `agent-watch stop {name}` to retire it"
        )))
    }
}

impl Source {
    /// What is watched, on one short line.
    pub fn clipped(&self) -> String {
        clip(&one_line(&self.to_string()), 200)
    }

    /// A short name for it, from which a watch's name can be made.
    pub fn title(&self) -> String {
        match self {
            Self::Lines(lines) => match &lines.origin {
                Origin::File(path) => file_name(path),
                Origin::Command { text, .. } => text.clone(),
                Origin::Job(job) => job.to_string(),
            },
            Self::Path(wanted) => file_name(&wanted.path),
            Self::Message(_) => self.to_string(),
            Self::Exit(process) => format!("exit {}", process.pid),
            Self::Condition(condition) => match condition.check {
                Check::Reminder(_) => "reminder".into(),
                _ => condition.check.to_string(),
            },
        }
    }

    /// What the seat is told if it gave no message of its own.
    pub fn default_message(&self) -> String {
        let title = clip(&self.title(), 80);
        let message = match self {
            Self::Lines(lines) => match &lines.pattern {
                Some(pattern) => format!("{} in {title}:", clip(&pattern.to_string(), 80)),
                None => title,
            },
            Self::Path(wanted) if wanted.written => format!("{} is written", wanted.path.display()),
            Self::Path(wanted) => format!("{} exists", wanted.path.display()),
            Self::Message(_) => title,
            Self::Exit(process) => format!("process {} has exited", process.pid),
            Self::Condition(_) => format!("the condition is met: {}", self.clipped()),
        };
        one_line(&message)
    }

    /// The user's text that a shell will run, if there is any.
    pub fn shell_text(&self) -> Option<&str> {
        match self {
            Self::Condition(Condition {
                check: Check::Shell(shell),
                ..
            }) => Some(&shell.command),
            Self::Lines(Lines {
                origin: Origin::Command { text, .. },
                ..
            }) => Some(text),
            Self::Lines(Lines {
                origin: Origin::Job(job),
                ..
            }) => job.shell_text(),
            _ => None,
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(condition) => condition.check.fmt(f),
            Self::Exit(process) => write!(f, "exit of process {}", process.pid),
            Self::Path(wanted) => write!(f, "path {}", wanted.path.display()),
            Self::Message(author) => write!(f, "messages from {}", author.label),
            Self::Lines(lines) => lines.fmt(f),
        }
    }
}

#[test]
fn a_condition_is_overdue_three_intervals_after_its_tick_was_due() {
    use crate::domain::testing::{after, condition, watch};
    use crate::domain::time::SECOND;

    let at = |seconds: u32| Uptime {
        awake: after(seconds * SECOND).awake,
        ..Uptime::default()
    };
    let mut watch = watch(Source::Condition(condition()));
    watch.progress.active_at = at(0);
    assert!(!watch.is_overdue(at(120)));
    assert!(watch.is_overdue(at(121)));
}
