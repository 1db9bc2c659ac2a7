//! The command lines of our own background processes. Live units start later releases with these words.

use crate::domain::watch::Watch;
use crate::domain::word_enum;

const PROGRAM: &str = "agent-watch";
pub const RUN: &str = "_run";

word_enum!(Role { Tick = "tick", Follow = "follow", Courier = "courier", Supervise = "supervise", Sweep = "sweep" });

impl Role {
    /// The whole command line. All else is in variables, out of sight of a probe's `pgrep -f`
    /// and out of reach of systemd's expansion of arguments.
    pub fn arguments(self) -> [&'static str; 3] {
        [PROGRAM, RUN, self.word()]
    }

    /// Whether this is the command line of a process that was detached on purpose.
    pub fn outlives_its_starter(arguments: &[String]) -> bool {
        [Self::Courier, Self::Supervise].iter().any(|role| arguments == role.arguments())
    }

    pub fn of(watch: &Watch) -> Self {
        if watch.spec.condition().is_some() { Self::Tick } else { Self::Follow }
    }
}
