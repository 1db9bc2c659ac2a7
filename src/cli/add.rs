use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{ArgGroup, Args};
use encoding_rs::Encoding;

use super::arming::{self, Arming, Plan, check_span, check_text};
use crate::app::arm::Naming;
use crate::domain::matcher::Matcher;
use crate::domain::name::Name;
use crate::domain::pattern::Pattern;
use crate::domain::text::{clip, one_line};
use crate::domain::time::{Millis, parse_span};
use crate::domain::watch::{Lines, Origin, Source};
use crate::sys::paths::variable;
use crate::sys::shell;
use crate::sys::source::FileSource;

/// Arm a watch on the lines of a file or of a command's output
#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true), after_help = "\
Examples:
  agent-watch add --file server.log --pattern 'ERROR|Traceback' --exclude healthcheck --wake
  agent-watch add --command 'kubectl logs -f deploy/api' --pattern '/panic/i' --once")]
pub struct Add {
    /// Follow this file by name from its present end, through rotation and truncation
    #[arg(long, value_name = "PATH", group = "source")]
    file: Option<PathBuf>,
    /// Run this command once, here, and read its stdout and stderr. It ends with the watch
    #[arg(long, value_name = "CMD", group = "source", allow_hyphen_values = true)]
    command: Option<String>,
    /// A regular expression, matched in each line without regard to case; /RE/ minds case, /RE/i does not
    #[arg(long, value_name = "RE", required_unless_present = "stall", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// A line that matches this is no match. Repeatable
    #[arg(long, value_name = "RE", requires = "pattern", allow_hyphen_values = true)]
    exclude: Vec<String>,
    /// Mind case in the pattern and the excludes
    #[arg(long)]
    case_sensitive: bool,
    /// Wake the seat on a match [default: the wakeOnMatch setting]
    #[arg(long, overrides_with = "no_wake")]
    wake: bool,
    /// Keep matches for the seat's next turn
    #[arg(long, conflicts_with = "once")]
    no_wake: bool,
    /// Wake and end at the first match
    #[arg(long, requires = "pattern")]
    once: bool,
    /// Send one notice when the source has been silent this long
    #[arg(long, value_name = "D", value_parser = parse_span)]
    stall: Option<Millis>,
    /// Read what the file already holds
    #[arg(long, conflicts_with = "command")]
    from_start: bool,
    /// Wait for a file that does not exist yet
    #[arg(long, conflicts_with = "command")]
    retry: bool,
    /// Give the command pipes in place of a pty
    #[arg(long, conflicts_with = "file")]
    no_pty: bool,
    /// An encoding other than UTF-8 or BOM-marked UTF-16, like latin1 or shift_jis
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// The watch's name [default: made from the source]
    #[arg(long)]
    name: Option<Name>,
    /// What the seat is told along with the matches
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The deadline: seconds, or like 90s, 5m, 1h30m. At most 30 days
    #[arg(long, value_name = "D", default_value = "24h", value_parser = parse_span)]
    timeout: Millis,
    #[command(flatten)]
    arming: Arming,
}

impl Add {
    pub fn run(self) -> Result<()> {
        let mut ctx = arming::context()?;
        ensure!(
            ctx.settings.enabled,
            "line watches are disabled: `enabled` is false in {}",
            ctx.paths.settings().display()
        );
        self.stall.map_or(Ok(()), |stall| check_span("--stall", stall))?;
        let lines = Lines {
            origin: self.origin()?,
            pattern: self.pattern.iter().map(|text| self.read_pattern("--pattern", text)).next().transpose()?,
            excludes: self.exclude.iter().map(|text| self.read_pattern("--exclude", text)).collect::<Result<_>>()?,
            encoding: self.encoding.as_deref().map(check_encoding).transpose()?,
            wake: self.wake || self.once || (ctx.settings.wake_on_match && !self.no_wake),
            once: self.once,
            stall: self.stall,
            owner: None,
            limits: ctx.settings.lines,
        };
        Matcher::of(&lines).map_err(anyhow::Error::msg)?;
        let (checkpoint, title) = match &lines.origin {
            Origin::File(path) => {
                let checkpoint = FileSource::first_checkpoint(path, &lines, self.from_start, self.retry)?;
                (Some(checkpoint), path.file_name().unwrap_or_default().to_string_lossy().into_owned())
            }
            Origin::Command { text, .. } => (None, text.clone()),
        };
        let remarks = [
            self.command
                .is_some()
                .then_some("The command ends when the watch does; for a server that must live on, watch its log file."),
            (!lines.wake && lines.pattern.is_some()).then_some(
                "Matches wait for the seat's next turn, and in `agent-watch inbox`; pass --wake to be woken.",
            ),
        ];
        let about = lines
            .pattern
            .as_ref()
            .map(|pattern| format!("{} in {}:", clip(&pattern.to_string(), 80), clip(&title, 80)));
        let message = self.message.unwrap_or_else(|| one_line(about.as_ref().unwrap_or(&clip(&title, 80))));
        let naming = self.name.map_or(Naming::From(title), Naming::Given);
        let plan = Plan { naming, source: Source::Lines(lines), message, timeout: self.timeout, checkpoint };
        let check_syntax = || {
            self.command
                .as_ref()
                .map_or(Ok(()), |text| shell::check_syntax(text, &variable("PATH").unwrap_or_default()))
        };
        let watch = self.arming.arm(&mut ctx, plan, check_syntax)?;
        self.arming.report(&watch, &remarks.into_iter().flatten().collect::<Vec<_>>())
    }

    fn origin(&self) -> Result<Origin> {
        let Some(text) = self.command.clone() else {
            return Ok(Origin::File(std::path::absolute(self.file.as_ref().expect("clap requires a source"))?));
        };
        check_text("--command", &text)?;
        let cwd = std::env::current_dir().context("the current folder is gone; change to one that exists")?;
        Ok(Origin::Command { text, cwd, pty: !self.no_pty })
    }

    fn read_pattern(&self, option: &str, text: &str) -> Result<Pattern> {
        // White space is a pattern too, and the matcher explains an empty one.
        if !text.trim().is_empty() {
            check_text(option, text)?;
        }
        Ok(Pattern::new(text, self.case_sensitive))
    }
}

fn check_encoding(label: &str) -> Result<String> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    Ok(encoding
        .with_context(|| format!("unknown encoding `{label}`; use a label like latin1, utf-16le or shift_jis"))?
        .name()
        .into())
}
