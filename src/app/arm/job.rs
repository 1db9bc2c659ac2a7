//! Turns a request for a job into one that can be started.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use super::limits;
use crate::agents::identify::caller::Caller;
use crate::app::context::Context;
use crate::app::error::{Result, refuse};
use crate::domain::job::Job;
use crate::domain::lines::pattern::Pattern;
use crate::sys::os::files::is_executable;
use crate::sys::os::shell::SYSTEM_PATH;

pub struct JobRequest {
    pub words: Vec<String>,
    pub ready: Option<String>,
    pub pty: bool,
}

impl JobRequest {
    pub fn validate(&self, ctx: &Context, caller: &Caller, ready: Option<Pattern>) -> Result<Job> {
        limits::check_text("the command", &self.words.join(" "))?;
        let job = Job {
            words: self.words.clone(),
            cwd: caller.folder()?.into(),
            pty: self.pty,
            ready,
            // The log is named after the watch, which gets its name last.
            log: PathBuf::new(),
            max_log_bytes: ctx.settings.max_job_log_bytes,
        };
        let search_path = caller.variables.get("PATH").unwrap_or(SYSTEM_PATH);
        let program = &job.words[0];
        if job.shell_text().is_none() && !can_run(program, &job.cwd, search_path) {
            refuse!(
                "`{program}` is no program that can be run from here. Several words are not read \
                 by a shell; for a shell command, put all of it in one quoted word"
            );
        }
        Ok(job)
    }
}

fn can_run(program: &str, cwd: &Path, search_path: &str) -> bool {
    if program.contains('/') {
        return is_executable(&cwd.join(program));
    }
    split_paths(search_path).any(|folder| is_executable(&cwd.join(folder).join(program)))
}
