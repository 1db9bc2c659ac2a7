//! Turns a request for a line watch into one that can be armed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding_rs::Encoding;

use super::job::JobRequest;
use super::limits;
use crate::agents::identify::caller::Caller;
use crate::app::context::Context;
use crate::app::error::{Error, Result, refuse};
use crate::domain::lines::budget::Budget;
use crate::domain::lines::pattern::Pattern;
use crate::domain::lines::source::{Checkpoint, Lines, Origin};
use crate::domain::project::Project;
use crate::domain::text::clip;
use crate::sys::logfile::follow::{LogFile, Start};

pub struct LinesRequest {
    pub origin: OriginRequest,
    pub matching: MatchRequest,
    pub encoding: Option<String>,
    /// Without a choice, the `wakeOnMatch` setting holds.
    pub wake: Option<bool>,
    pub once: bool,
}

/// What in the lines is news.
pub struct MatchRequest {
    pub pattern: Option<String>,
    pub excludes: Vec<String>,
    pub case_sensitive: bool,
    pub context: usize,
    pub stall: Option<Duration>,
}

pub enum OriginRequest {
    File { path: PathBuf, start: Start },
    Command { text: String, pty: bool },
    Job(JobRequest),
}

pub struct ValidLines {
    pub lines: Lines,
    /// For a file, the place at which reading starts.
    pub checkpoint: Option<Checkpoint>,
    /// What is allowed, but is probably not what was meant.
    pub warnings: Vec<String>,
}

impl LinesRequest {
    pub fn validate(
        self,
        ctx: &Context,
        caller: &Caller,
        project: Option<Project>,
    ) -> Result<ValidLines> {
        if !ctx.settings.enabled {
            refuse!(
                "line watches are disabled: `enabled` is false in {}",
                ctx.paths.settings().display()
            );
        }
        if let Some(stall) = self.matching.stall {
            limits::check_duration("--stall", stall)?;
        }
        let budget = &mut Budget::default();
        let mut lines = Lines {
            origin: self.validate_origin(ctx, caller, budget)?,
            pattern: None,
            excludes: Vec::new(),
            encoding: None,
            wake: self.once || self.wake.unwrap_or(ctx.settings.wake_on_match),
            context: self.matching.context,
            once: self.once,
            stall: self.matching.stall,
            owner: None,
            limits: ctx.settings.lines,
            project,
        };
        let mut warnings = Vec::new();
        if let Some(text) = &self.matching.pattern {
            lines.pattern = Some(self.read_pattern("--pattern", text, budget)?);
            warnings.extend(alternation_warning("--pattern", text));
        }
        for text in &self.matching.excludes {
            lines
                .excludes
                .push(self.read_pattern("--exclude", text, budget)?);
            warnings.extend(alternation_warning("--exclude", text));
        }
        if let OriginRequest::Job(JobRequest {
            ready: Some(text), ..
        }) = &self.origin
        {
            warnings.extend(alternation_warning("--ready", text));
        }
        if let Some(label) = &self.encoding {
            lines.encoding = Some(encoding_name(label)?.into());
        }

        let mut checkpoint = None;
        if let (Origin::File(path), OriginRequest::File { path: given, start }) =
            (&lines.origin, &self.origin)
        {
            if let Some(warning) = glob_warning(given)
                && !path.exists()
            {
                if !start.may_be_missing {
                    refuse!("{} does not exist; {warning}", path.display());
                }
                warnings.push(warning);
            }
            // A confined caller cannot say whether it expects the file to be there.
            if lines.project.is_some() && !path.exists() {
                warnings.push(format!("{} does not exist yet", path.display()));
            }
            checkpoint = Some(LogFile::first_checkpoint(path, &lines, *start)?);
        }
        Ok(ValidLines {
            lines,
            checkpoint,
            warnings,
        })
    }

    fn read_pattern(&self, option: &str, text: &str, budget: &mut Budget) -> Result<Pattern> {
        limits::check_length(option, text)?;
        let pattern = Pattern::new(text, self.matching.case_sensitive);
        budget.admit(&pattern).map_err(Error::Refused)?;
        Ok(pattern)
    }

    fn validate_origin(
        &self,
        ctx: &Context,
        caller: &Caller,
        budget: &mut Budget,
    ) -> Result<Origin> {
        match &self.origin {
            OriginRequest::File { path, .. } => Ok(Origin::File(caller.absolute(path)?)),
            OriginRequest::Command { text, pty } => {
                limits::check_text("--command", text)?;
                Ok(Origin::Command {
                    text: text.clone(),
                    cwd: caller.folder()?.into(),
                    pty: *pty,
                })
            }
            OriginRequest::Job(job) => {
                let mut ready = None;
                if let Some(text) = &job.ready {
                    ready = Some(self.read_pattern("--ready", text, budget)?);
                }
                Ok(Origin::Job(job.validate(ctx, caller, ready)?))
            }
        }
    }
}

/// In grep, `\|` means "or". Here it is a plain bar, so such a pattern would never match.
fn alternation_warning(option: &str, text: &str) -> Option<String> {
    let mut meant = String::new();
    let mut has_escaped_bar = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            meant.push(c);
            continue;
        }
        let escaped = chars.next()?;
        has_escaped_bar |= escaped == '|';
        if !"|()".contains(escaped) {
            meant.push('\\');
        }
        meant.push(escaped);
    }
    if !has_escaped_bar {
        return None;
    }
    Some(format!(
        "`\\|` matches a plain bar; for \"or\", write {option} '{}', and for a bar, `[|]`",
        clip(&meant, 200)
    ))
}

fn glob_warning(path: &Path) -> Option<String> {
    let text = path.to_string_lossy();
    if !text.contains(['*', '?', '[', '{']) {
        return None;
    }
    Some(format!(
        "--file takes one name and expands no glob; add a watch for each file, \
         or follow those that exist with --command 'tail -qF -n0 {text}'"
    ))
}

fn encoding_name(label: &str) -> Result<&'static str> {
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) => Ok(encoding.name()),
        None => {
            refuse!("unknown encoding `{label}`; use a label like latin1, utf-16le or shift_jis")
        }
    }
}
