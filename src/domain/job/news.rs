//! What the seat of a job is told, and when.

use std::time::Duration;

use super::Job;
use crate::domain::ending::Ending;
use crate::domain::event::NoticeKind;
use crate::domain::notice::content::{Content, Wishes};
use crate::domain::state::State;
use crate::domain::text::counted;
use crate::domain::text::quotation::{self, lines_of_passage};
use crate::domain::time::format_duration;

/// Matches get this much of an ending's wake. The rest is for the lines that explain the ending.
const JOINED_BYTES: usize = 800;
const JOINED_MATCHES: usize = 3;

/// How a job has ended by itself.
#[derive(Debug, Default)]
pub struct JobExit {
    /// The status as a shell would give it.
    pub code: i32,
    /// The signal that killed it, such as `9 (SIGKILL)`.
    pub signal: Option<String>,
    pub ran_out_of_memory: bool,
    pub took: Duration,
    pub readiness: Readiness,
    /// How many processes that it started are still there.
    pub survivors: usize,
    /// Why some of the output is missing in the log.
    pub log_error: Option<String>,
    pub quotes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    NotAsked,
    Awaited,
    /// The line has come, but the seat has not been told yet.
    Seen,
    Told,
}

impl JobExit {
    pub fn has_failed(&self) -> bool {
        self.code != 0 || self.readiness == Readiness::Awaited
    }
}

impl Job {
    /// The seat's `--message` goes with the news that it waits for: readiness, or else success.
    pub fn ending(&self, wishes: Wishes, exit: JobExit) -> Ending {
        let mut text = self.describe_exit(&exit);
        if exit.ran_out_of_memory {
            text += "; the kernel killed it, or a part of it, for lack of memory";
        }
        if exit.survivors > 0 {
            let count = counted(exit.survivors as u64, "process", "processes");
            text += &format!("; it left {count} running, until `stop` or the deadline");
        }
        if let Some(error) = &exit.log_error {
            text += &format!("; its log is incomplete ({error})");
        }
        let note = if exit.has_failed() {
            wishes.otherwise
        } else if exit.readiness == Readiness::Told {
            None
        } else {
            wishes.message
        };
        let state = if exit.code == 0 {
            State::Met
        } else {
            State::Failed
        };
        let notice = Content::new(wishes.class, self.with_log(&text)).noting(note);
        Ending::telling(state, notice.quoting(exit.quotes))
    }

    pub fn ready_notice(&self, wishes: Wishes, passage: &str, took: Duration) -> Content {
        let text = format!(
            "job ready after {}: {} goes on",
            format_duration(took),
            self.quoted()
        );
        Content::new(wishes.class, self.with_log(&text))
            .noting(wishes.message)
            .quoting(lines_of_passage(passage))
            .of_kind(NoticeKind::JobReady)
    }

    pub fn question_notice(&self, wishes: Wishes, line: String) -> Content {
        let text = format!(
            "job waits for input, which nobody can give it: {}. Stop it, and run it again in a \
             way that asks nothing",
            self.quoted()
        );
        Content::new(wishes.class, self.with_log(&text)).quoting(vec![line])
    }

    fn describe_exit(&self, exit: &JobExit) -> String {
        let heading = match (exit.readiness, exit.code) {
            (Readiness::Awaited, 0) => "job ended before it was ready",
            (Readiness::Awaited, _) => "job failed before it was ready",
            (_, 0) => "job succeeded",
            _ => "job failed",
        };
        let how = match &exit.signal {
            Some(signal) => format!("was killed by signal {signal}"),
            None => format!("exited with status {}", exit.code),
        };
        let took = format_duration(exit.took);
        format!("{heading}: {} {how} after {took}", self.quoted())
    }
}

/// Puts the matches that have woken nobody yet into the notice of a job's ending.
pub fn join_matches(ending: &mut Content, matches: &Content) {
    ending.text += &format!(
        " ({} of --pattern)",
        counted(matches.matches, "new match", "new matches")
    );
    let passages = &matches.output[..matches.output.len().min(JOINED_MATCHES)];
    let mut quotes = Vec::new();
    for passage in quotation::share_room(passages, JOINED_BYTES) {
        quotes.extend(lines_of_passage(&passage));
    }
    ending
        .output
        .retain(|line| !quotes.iter().any(|quoted| quoted.trim() == line.trim()));
    ending.output.splice(..0, quotes);
}

/// Whether an unfinished line, after which the job has been silent, waits for an answer.
///
/// `is_listening` says whether the terminal shows signs of that. A program that is at work may
/// listen for keys too, and one that asks may show no sign, so the line's own form also counts.
pub fn waits_for_input(line: &str, is_listening: bool) -> bool {
    let line = line.trim().to_lowercase();
    let Some(last_word) = line.split_whitespace().next_back() else {
        return false;
    };
    let offers_choice = last_word.contains("y/n") || last_word.contains("yes/no");
    if offers_choice || line.ends_with('?') {
        return true;
    }
    let is_row_of_dots = last_word.starts_with('.') || last_word.ends_with("....");
    is_listening && !is_row_of_dots && !line.contains('%')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::notice::content::Class;
    use crate::domain::testing::job;

    #[test]
    fn a_question_is_told_from_a_show_of_progress() {
        let cases = [
            ("Continue? [y/N] ", false, true),
            ("Are you sure (yes/no/[fingerprint])? ", false, true),
            ("Password: ", true, true),
            ("Press Enter to continue...", true, true),
            ("Downloading: ", false, false),
            ("tests/test_slow.py ..F.", true, false),
            ("test big::sort ... ", true, false),
            ("Waiting for the pod.......", true, false),
            ("[ 45%] Linking", true, false),
            ("  ", true, false),
        ];
        for (line, is_listening, wanted) in cases {
            assert_eq!(waits_for_input(line, is_listening), wanted, "{line}");
        }
    }

    #[test]
    fn only_the_news_that_was_waited_for_has_the_message() {
        let wishes = Wishes {
            class: Class::Actionable,
            message: Some("GOOD"),
            otherwise: Some("BAD"),
        };
        let cases = [
            (0, Readiness::NotAsked, "(note: GOOD)"),
            (1, Readiness::NotAsked, "(note: BAD)"),
            (0, Readiness::Awaited, "(note: BAD)"),
            (0, Readiness::Seen, "(note: GOOD)"),
            (0, Readiness::Told, "log: /job.log"),
            (1, Readiness::Told, "(note: BAD)"),
        ];
        for (code, readiness, end) in cases {
            let exit = JobExit {
                code,
                readiness,
                ..JobExit::default()
            };
            let text = job(&["make"]).ending(wishes, exit).reason;
            assert!(text.ends_with(end), "{text}");
        }
    }
}
