//! A job that runs on this machine, as a child of its follower.

use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use signal_hook::low_level::signal_name;

use super::runner::Runner;
use crate::app::Result;
use crate::domain::job::Job;
use crate::domain::job::news::JobExit;
use crate::domain::seat::SchedulerKind;
use crate::domain::time::AwakeTime;
use crate::domain::watch::Watch;
use crate::roles::follower::command::WatchedCommand;
use crate::sys::os::run::shell_code;
use crate::sys::os::surroundings::Surroundings;
use crate::sys::os::variables::Variables;
use crate::sys::os::{clock, memory, reaper, shell, wait};

const STOP_GRACE: Duration = Duration::from_secs(2);
/// A job's exit hangs up on its plain children. Those that are there after this long have stayed.
const HANG_UP_TIME: Duration = Duration::from_millis(200);

pub struct Local {
    command: WatchedCommand,
    began: AwakeTime,
    earlier_kills: Option<u64>,
    /// Without a unit of its own, the job shares its control group with other programs.
    has_own_group: bool,
}

impl Local {
    pub fn start(watch: &Watch, job: &Job, surroundings: Surroundings) -> Result<Self> {
        let command = command_of(job, &surroundings.variables);
        Ok(Self {
            earlier_kills: memory::kills_for_memory(),
            began: clock::awake(),
            command: WatchedCommand::start(command, job.pty, surroundings)?,
            has_own_group: watch.address.scheduler == SchedulerKind::Systemd,
        })
    }

    fn was_killed_for_memory(&self, code: i32) -> bool {
        let is_ours = self.has_own_group || code == 128 + Signal::KILL.as_raw();
        code != 0 && is_ours && memory::kills_for_memory() > self.earlier_kills
    }
}

impl Runner for Local {
    fn refresh(&mut self) {
        self.command.reap();
    }

    fn read(&mut self) -> &[u8] {
        self.command.read()
    }

    fn wait(&mut self, others: &[BorrowedFd], limit: Duration) {
        self.command.wait(others, limit);
    }

    fn exit_code(&self) -> Option<i32> {
        self.command.status.map(shell_code)
    }

    fn exit(&mut self) -> JobExit {
        let took = clock::awake().since(self.began);
        let code = self.exit_code().unwrap_or_default();
        wait::until(HANG_UP_TIME, || reaper::count_descendants() == 0);
        JobExit {
            code,
            signal: self
                .command
                .status
                .and_then(|status| status.signal())
                .map(describe_signal),
            ran_out_of_memory: self.was_killed_for_memory(code),
            took,
            survivors: reaper::count_descendants(),
            ..JobExit::default()
        }
    }

    fn is_listening(&self) -> bool {
        self.command.is_listening()
    }

    fn has_survivors(&mut self) -> bool {
        self.command.reap() && reaper::count_descendants() > 0
    }

    fn end(&mut self, take: &mut dyn FnMut(&[u8])) {
        self.command.end(STOP_GRACE, take);
    }
}

fn command_of(job: &Job, variables: &Variables) -> Command {
    let mut command = match job.shell_text() {
        Some(text) => shell::command_as_typed(text, variables),
        None => Command::new(&job.words[0]),
    };
    command.args(&job.words[1..]).current_dir(&job.cwd);
    command
}

fn describe_signal(signal: i32) -> String {
    match signal_name(signal) {
        Some(name) => format!("{signal} ({name})"),
        None => signal.to_string(),
    }
}
