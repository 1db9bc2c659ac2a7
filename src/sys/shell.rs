//! Runs the user's shell text.

use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};

use super::files::find_program;
use super::reaper;
use super::run::{Run, shell_code};
use crate::domain::condition::{Condition, Probe};
use crate::domain::seat::{CRON_VARIABLES, Environment};
use crate::domain::time::{Millis, SECOND};

pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The text travels in a variable, so that `pgrep -f` cannot find it on the shell's command line.
const TEXT_VARIABLE: &str = "_AW_";
const RUN_THE_TEXT: &str = r#"eval "unset _AW_; $_AW_""#;

fn shell(search_path: &str) -> Command {
    let bash = find_program("bash", &format!("{SYSTEM_PATH}:{search_path}"));
    let mut command = Command::new(bash.as_ref().unwrap_or(&PathBuf::from("/bin/sh")));
    command.arg0(if bash.is_some() { "bash" } else { "sh" }).env_clear();
    command
}

/// A shell that runs `text`, with no environment yet.
pub fn command(text: &str, search_path: &str) -> Command {
    let mut command = shell(search_path);
    command.args(["-c", RUN_THE_TEXT]).env(TEXT_VARIABLE, text);
    command
}

pub fn check_syntax(text: &str, search_path: &str) -> Result<()> {
    let checked = Run::within(5 * SECOND).run(shell(search_path).args(["-n", "-c", "--", text]))?;
    if checked.code() != Some(0) {
        bail!("the command has a shell syntax error: {}", checked.complaint());
    }
    Ok(())
}

/// Probes once, cron-style, and kills all that the probe leaves.
pub fn probe(condition: &Condition, callers: &Environment, limit: Millis, cancel: BorrowedFd) -> Result<Probe> {
    reaper::adopt_orphans()?;
    let cron = callers.iter().filter(|(name, _)| CRON_VARIABLES.contains(&name.as_str()));
    let mut shell = command(&condition.command, &callers["PATH"]);
    shell.envs(cron).envs(&condition.env).current_dir(&condition.cwd);
    let run = Run { digest_stdout: condition.on_change, cancel: Some(cancel), ..Run::within(limit) };
    let finished = run.run(&mut shell);
    reaper::kill_descendants();
    Ok(match finished {
        Ok(finished) => Probe {
            rc: finished.status.map(shell_code),
            stdout: finished.stdout,
            stderr: finished.stderr,
            stdout_digest: finished.stdout_digest,
        },
        Err(error) => {
            let stderr = format!("cannot start a shell in {}: {error}", condition.cwd.display());
            Probe { rc: Some(126), stderr, ..Probe::default() }
        }
    })
}
