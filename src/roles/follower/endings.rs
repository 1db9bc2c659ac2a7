//! The words for the endings that only a line watch has.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::domain::ending::{Ending, State};
use crate::domain::lines::source::Lines;
use crate::domain::notice::content::Content;
use crate::domain::text::clip;
use crate::domain::watch::Spec;
use crate::sys::os::run::shell_code;

/// Without a pattern, the exit is what the seat waits for.
pub fn command_ending(spec: &Spec, lines: &Lines, status: ExitStatus) -> Ending {
    let how = match status.signal() {
        Some(signal) => format!("was killed by signal {signal} and exited"),
        None => "exited".into(),
    };
    let code = shell_code(status);
    let notice = Content::new(
        spec.class,
        format!("the command {how} with status {code}; the watch has ended"),
    );
    let notice = match &lines.pattern {
        Some(pattern) => notice
            .followed_by(&format!(
                "; it was waiting for: {}",
                clip(&pattern.to_string(), 200)
            ))
            .noting(spec.otherwise.as_deref()),
        None => spec.with_subject(notice).noting(spec.own_message()),
    };
    Ending::telling(State::Exited, notice)
}

pub fn seat_gone(reason: &str) -> Ending {
    let notice = Content::note(format!("the watch has ended: {reason}"));
    Ending::telling(State::SeatGone, notice)
}
