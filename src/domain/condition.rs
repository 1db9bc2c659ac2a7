//! What a probe's result means.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::notice::Content;
use super::seat::Environment;
use super::text::{clip_start, printable};
use super::time::{Millis, SECOND, format_span};
use super::watch::{Ending, Progress, Spec, State};

pub const MIN_INTERVAL: Millis = 10 * SECOND;
/// By then the command line of the caller, which `pgrep -f` would find, is gone.
pub const FIRST_PROBE_DELAY: Millis = 500;
/// What `timeout(1)` gives for a command that it killed.
const KILLED_RC: i32 = 124;
const NOTICE_OUTPUT_CHARS: usize = 400;
const KEPT_OUTPUT_CHARS: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    pub command: String,
    pub interval: Millis,
    pub repeat: bool,
    pub pending: Vec<u8>,
    pub probe_timeout: Millis,
    pub retries: u32,
    pub on_change: bool,
    pub show_output: bool,
    pub env: Environment,
    pub cwd: PathBuf,
}

/// What one tick leaves for the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Probing {
    pub ticks: u64,
    pub last_output: String,
    pub killed_in_a_row: u32,
    /// The stdout of the last probe that exited 0.
    pub baseline: Option<Digest>,
    /// A probe that starts after now has been asked for.
    pub poked: bool,
}

#[derive(Debug, Default)]
pub struct Probe {
    /// None if it was killed for taking too long.
    pub rc: Option<i32>,
    /// The ends of both streams.
    pub stdout: String,
    pub stderr: String,
    pub stdout_digest: Digest,
}

impl Probe {
    pub fn output(&self) -> String {
        let streams = [self.stdout.trim_end(), self.stderr.trim_end()];
        printable(streams.join("\n").trim_matches('\n'))
    }
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Tick again; the text is for the log.
    Wait(String),
    /// Tell the seat, and go on.
    Tell(Content),
    End(Ending),
}

impl Condition {
    pub fn is_pending(&self, rc: i32) -> bool {
        self.pending.iter().any(|&code| i32::from(code) == rc)
    }

    pub fn step(&self, spec: &Spec, progress: &mut Progress, probe: &Probe) -> Step {
        progress.last_rc = Some(probe.rc.unwrap_or(KILLED_RC));
        let probing = &mut progress.probing;
        probing.ticks += 1;
        probing.last_output = clip_start(&probe.output(), KEPT_OUTPUT_CHARS);
        probing.killed_in_a_row = if probe.rc.is_none() { probing.killed_in_a_row + 1 } else { 0 };
        match probe.rc {
            Some(0) if self.on_change => match probing.baseline.replace(probe.stdout_digest) {
                None => Step::Wait("first output taken as the baseline".into()),
                Some(last) if last == probe.stdout_digest => Step::Wait("pending (unchanged)".into()),
                Some(_) => self.met(spec, probe),
            },
            Some(0) => self.met(spec, probe),
            Some(rc) if self.is_pending(rc) => Step::Wait(format!("pending (rc={rc})")),
            Some(rc) => broken(rc, &self.advice(rc), probe),
            None => {
                let killed = format!("the probe was killed after {}", format_span(self.probe_timeout));
                match probing.killed_in_a_row {
                    count if count <= self.retries => Step::Wait(format!("{killed}; will retry")),
                    count => broken(KILLED_RC, &format!("{killed} (--probe-timeout), {count} in a row"), probe),
                }
            }
        }
    }

    /// What most likely went wrong when a probe exits with a code that is neither met nor pending.
    pub fn advice(&self, rc: i32) -> String {
        match rc {
            126 => "the command could not be run".into(),
            127 => "a command was not found; use an absolute path".into(),
            _ => format!("if that code means not yet, arm it again with --pending {rc}"),
        }
    }

    fn met(&self, spec: &Spec, probe: &Probe) -> Step {
        let mut notice = spec.met();
        if self.show_output {
            notice.output = end_of(&probe.output());
        }
        if self.repeat {
            return Step::Tell(notice);
        }
        Step::End(Ending { state: State::Met, why: "the probe exited 0".into(), notice: Some(notice) })
    }
}

fn broken(rc: i32, advice: &str, probe: &Probe) -> Step {
    let mut note = Content::note(format!("condition broke rc={rc}: {advice}"));
    note.output = end_of(&probe.stderr);
    Step::End(Ending::with(State::Broken, note))
}

fn end_of(output: &str) -> Vec<String> {
    let end = clip_start(printable(output).trim(), NOTICE_OUTPUT_CHARS);
    if end.is_empty() { Vec::new() } else { vec![end] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::notice::Class;
    use crate::domain::watch::Source;

    /// The outcome of each probe in turn, as a letter: Wait, Tell, Met or Broken.
    fn run(change: impl FnOnce(&mut Condition), probes: &[(Option<i32>, &str)]) -> String {
        let mut condition = Condition {
            command: "x".into(),
            interval: MIN_INTERVAL,
            repeat: false,
            pending: vec![1],
            probe_timeout: SECOND,
            retries: 2,
            on_change: false,
            show_output: false,
            env: Environment::new(),
            cwd: "/".into(),
        };
        change(&mut condition);
        let spec = Spec {
            source: Source::Probe(condition.clone()),
            message: "go".into(),
            class: Class::Actionable,
            armed_at: 0,
            timeout: SECOND,
            quiet_timeout: false,
        };
        let mut progress = Progress::default();
        let letter = |&(rc, stdout): &(Option<i32>, &str)| {
            let probe = Probe { rc, stdout_digest: Digest::of(stdout), ..Probe::default() };
            match condition.step(&spec, &mut progress, &probe) {
                Step::Wait(_) => 'W',
                Step::Tell(_) => 'T',
                Step::End(Ending { state: State::Met, .. }) => 'M',
                Step::End(_) => 'B',
            }
        };
        probes.iter().map(letter).collect()
    }

    #[test]
    fn pending_codes_replace_the_default() {
        assert_eq!(run(|_| (), &[(Some(1), ""), (Some(8), "")]), "WB");
        assert_eq!(run(|c| c.pending = vec![8], &[(Some(8), ""), (Some(1), "")]), "WB");
    }

    #[test]
    fn only_kills_in_a_row_use_up_the_retries() {
        let (killed, pending) = ((None, ""), (Some(1), ""));
        assert_eq!(run(|_| (), &[killed, killed, pending, killed, killed, killed]), "WWWWWB");
        assert_eq!(run(|c| c.retries = 0, &[killed]), "B");
    }

    #[test]
    fn a_change_is_measured_against_the_last_good_probe() {
        let probes = [(Some(0), "a"), (Some(1), ""), (None, ""), (Some(0), "a"), (Some(0), "b")];
        assert_eq!(run(|c| c.on_change = true, &probes), "WWWWM");
        let probes = [(Some(0), "a"), (Some(0), "b"), (Some(0), "b"), (Some(0), "a")];
        assert_eq!(run(|c| (c.on_change, c.repeat) = (true, true), &probes), "WTWT");
    }
}
