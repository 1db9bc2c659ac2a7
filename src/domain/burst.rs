//! When a run of matches is over, so that it can be told in one notice.

use super::time::{Millis, SECOND};

/// A lone line is told almost at once. The more lines have come, the likelier it is that more follow.
fn pause_that_ends(matches: u64) -> Millis {
    match matches {
        0..=1 => 8,
        2..=9 => 150,
        _ => 500,
    }
}

/// A flood is told this long after it began, though it goes on.
const LONGEST: Millis = 3 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Burst {
    began: Millis,
    latest: Millis,
    matches: u64,
}

impl Burst {
    pub fn begin(now: Millis) -> Self {
        Self { began: now, latest: now, matches: 0 }
    }

    pub fn add(&mut self, matches: u64, now: Millis) {
        self.matches += matches;
        self.latest = now;
    }

    /// When to wake the seat, given that the watch must stay quiet until `quiet_until`.
    pub fn due(&self, quiet_until: Millis) -> Millis {
        (self.latest + pause_that_ends(self.matches)).min(self.began + LONGEST).max(quiet_until)
    }
}

#[test]
fn a_lone_match_is_quick_a_flood_is_bounded_and_the_cooldown_comes_first() {
    let mut burst = Burst::begin(1000);
    burst.add(1, 1000);
    assert_eq!((burst.due(0), burst.due(15_000)), (1008, 15_000));
    burst.add(5000, 1005);
    assert_eq!(burst.due(0), 1505);
    burst.add(5000, 3900);
    assert_eq!(burst.due(0), 4000);
}
