//! What a follower does for a job beyond following its lines.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::process::Signal;
use signal_hook::consts::SIGCHLD;
use signal_hook::low_level::signal_name;

use super::command::WatchedCommand;
use crate::app::{Context, Error, Result};
use crate::domain::ending::Ending;
use crate::domain::job::Job;
use crate::domain::job::lines::JobLines;
use crate::domain::job::news::{JobExit, Readiness, waits_for_input};
use crate::domain::lines::source::Lines;
use crate::domain::notice::content::Content;
use crate::domain::seat::SchedulerKind;
use crate::domain::text::{clip_start, one_line};
use crate::domain::time::AwakeTime;
use crate::domain::watch::Watch;
use crate::sys::os::run::shell_code;
use crate::sys::os::signals::Signals;
use crate::sys::os::variables::Variables;
use crate::sys::os::{clock, memory, reaper, shell, wait};

/// An unfinished line may be a question once the job has been silent for this long.
const QUESTION_PAUSE: Duration = Duration::from_secs(8);
const QUESTION_CHARS: usize = 300;
/// A server often prints its address just after it has said that it is ready.
const READY_PAUSE: Duration = Duration::from_millis(150);
/// A job's exit hangs up on its plain children. Those that are there after this long have stayed.
const HANG_UP_TIME: Duration = Duration::from_millis(200);
const SURVIVOR_LOOK_INTERVAL: Duration = Duration::from_secs(5);
/// This is enough for the store to take an ending with its lines, and to deliver it.
const RESERVE_BYTES: u64 = 2 << 20;

pub struct RunningJob {
    job: Job,
    pub lines: JobLines,
    began: AwakeTime,
    last_output_at: AwakeTime,
    earlier_kills: Option<u64>,
    ready: Ready,
    question: Question,
    /// Room on the store's disk, which is given back just before the ending is saved.
    reserve: Option<File>,
}

enum Ready {
    NotSeen,
    /// The line has come. Those that go with it are gathered until this time.
    Gathering(AwakeTime),
    Seen(String),
    Told,
}

enum Question {
    None,
    Seen(String),
    Told,
}

impl RunningJob {
    pub fn new(job: &Job, lines: &Lines) -> Result<Self> {
        Ok(Self {
            job: job.clone(),
            lines: JobLines::new(job, lines).map_err(Error::Refused)?,
            began: clock::awake(),
            last_output_at: clock::awake(),
            earlier_kills: memory::kills_for_memory(),
            ready: Ready::NotSeen,
            question: Question::None,
            reserve: reserve_room(job),
        })
    }

    pub fn note_output(&mut self) {
        self.last_output_at = clock::awake();
    }

    pub fn look_for_readiness(&mut self) {
        match self.ready {
            Ready::NotSeen if self.lines.has_ready_line() => {
                self.ready = Ready::Gathering(clock::awake() + READY_PAUSE)
            }
            Ready::Gathering(until) if until <= clock::awake() => {
                self.ready = Ready::Seen(self.lines.take_ready_passage().unwrap_or_default())
            }
            _ => {}
        }
    }

    /// When [`Self::look_for_readiness`] is to be called again, even without more output.
    pub fn readiness_due(&self) -> Option<AwakeTime> {
        match self.ready {
            Ready::Gathering(until) => Some(until),
            _ => None,
        }
    }

    pub fn look_for_question(&mut self, command: &WatchedCommand) {
        let is_silent = clock::awake().since(self.last_output_at) >= QUESTION_PAUSE;
        if !is_silent || !matches!(self.question, Question::None) {
            return;
        }
        let line = one_line(&command.unfinished_line());
        if waits_for_input(&line, command.is_listening()) {
            self.question = Question::Seen(clip_start(line.trim(), QUESTION_CHARS));
        }
    }

    pub fn has_news(&self) -> bool {
        matches!(self.ready, Ready::Seen(_)) || matches!(self.question, Question::Seen(_))
    }

    /// What the seat has not been told yet.
    pub fn news(&self, watch: &Watch) -> Vec<Content> {
        let mut news = Vec::new();
        if let Ready::Seen(passage) = &self.ready {
            news.push(self.job.ready_notice(&watch.spec, passage, self.age()));
        }
        if let Question::Seen(line) = &self.question {
            news.push(self.job.question_notice(&watch.spec, line.clone()));
        }
        news
    }

    pub fn mark_news_told(&mut self) {
        if matches!(self.ready, Ready::Seen(_)) {
            self.ready = Ready::Told;
        }
        if matches!(self.question, Question::Seen(_)) {
            self.question = Question::Told;
        }
    }

    pub fn ending(
        &mut self,
        watch: &Watch,
        status: ExitStatus,
        command: &WatchedCommand,
    ) -> Ending {
        let took = self.age();
        let code = shell_code(status);
        wait::until(HANG_UP_TIME, || reaper::count_descendants() == 0);
        let readiness = self.readiness();
        let has_failed = code != 0 || readiness == Readiness::Awaited;
        let exit = JobExit {
            code,
            signal: status.signal().map(describe_signal),
            ran_out_of_memory: code != 0 && self.was_killed_for_memory(watch, code),
            took,
            readiness,
            survivors: reaper::count_descendants(),
            log_error: command.log.as_ref().and_then(|log| log.error.clone()),
            quotes: self.lines.quotes(has_failed),
        };
        self.job.ending(&watch.spec, exit)
    }

    pub fn give_back_reserve(&mut self) {
        self.reserve = None;
    }

    fn readiness(&mut self) -> Readiness {
        self.look_for_readiness();
        match self.ready {
            Ready::NotSeen if self.job.ready.is_none() => Readiness::NotAsked,
            Ready::NotSeen => Readiness::Awaited,
            Ready::Gathering(_) | Ready::Seen(_) => Readiness::Seen,
            Ready::Told => Readiness::Told,
        }
    }

    fn age(&self) -> Duration {
        clock::awake().since(self.began)
    }

    fn was_killed_for_memory(&self, watch: &Watch, code: i32) -> bool {
        // Without a unit of its own, the job shares its control group with other programs.
        let is_ours = watch.address.scheduler == SchedulerKind::Systemd
            || code == 128 + Signal::KILL.as_raw();
        is_ours && memory::kills_for_memory() > self.earlier_kills
    }
}

/// Stays for the daemons of a job that has exited, until they end, `stop` comes, the record goes or
/// the deadline passes. They would lose their output with this process, and systemd would end them.
pub fn stay_for_survivors(
    ctx: &Context,
    watch: &Watch,
    command: &mut WatchedCommand,
    termination: &Signals,
) -> Result<()> {
    let mut child_exits = Signals::catch(&[SIGCHLD])?;
    let mut has_survivors = reaper::count_descendants() > 0;
    let mut next_look = clock::awake();
    while has_survivors && !termination.has_come() && clock::wall() < watch.spec.deadline() {
        if clock::awake() >= next_look {
            if matches!(ctx.store.watch(watch.id), Ok(None)) {
                break;
            }
            next_look = clock::awake() + SURVIVOR_LOOK_INTERVAL;
        }
        let signals = [child_exits.as_fd(), termination.as_fd()];
        wait::for_any(
            signals.into_iter().chain(command.fd()),
            SURVIVOR_LOOK_INTERVAL,
        );
        command.read_into_log();
        if child_exits.has_come() {
            child_exits.clear();
            has_survivors = reaper::count_descendants() > 0;
        }
    }
    Ok(())
}

pub fn command_of(job: &Job, variables: &Variables) -> Command {
    let mut command = match job.shell_text() {
        Some(text) => shell::command_as_typed(text, variables),
        None => Command::new(&job.words[0]),
    };
    command.args(&job.words[1..]).current_dir(&job.cwd);
    command
}

/// Without a reserve the job runs all the same, and on a full disk its ending waits for room.
fn reserve_room(job: &Job) -> Option<File> {
    let file = tempfile::tempfile_in(job.log.parent()?).ok()?;
    fallocate(&file, FallocateFlags::empty(), 0, RESERVE_BYTES).ok()?;
    Some(file)
}

fn describe_signal(signal: i32) -> String {
    match signal_name(signal) {
        Some(name) => format!("{signal} ({name})"),
        None => signal.to_string(),
    }
}
