//! Instants and spans, in milliseconds.

use serde::{Deserialize, Serialize};

use super::digest::Digest;

/// A span, or an instant counted from the Unix epoch.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// A reading of the clock that stands still during suspend and restarts at boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uptime {
    pub boot: Digest,
    pub awake: Millis,
}

impl Uptime {
    /// Awake time since `earlier`, which cannot be told across a reboot.
    pub fn since(self, earlier: Self) -> Option<Millis> {
        (self.boot == earlier.boot).then_some(self.awake - earlier.awake)
    }
}

pub fn parse_span(text: &str) -> Result<Millis, String> {
    let span = humantime::parse_duration(text)
        .or_else(|_| humantime::parse_duration(&format!("{text}s")))
        .map_err(|_| "a duration is a number of seconds, or like 90s, 5m or 1h30m")?;
    // Far past every limit, and far from overflowing when added to an instant.
    Ok(span.as_millis().min(1 << 50) as Millis)
}

/// The two largest units of a span: `45s`, `1m30s`, `2d3h`.
pub fn format_span(span: Millis) -> String {
    let span = span.max(0);
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let Some(first) = units.iter().position(|&(size, _)| span >= size) else {
        return "0s".into();
    };
    let (size, unit) = units[first];
    let rest = units.get(first + 1).map(|&(next, unit)| (span % size / next, unit));
    match rest {
        Some((count @ 1.., smaller)) => format!("{}{unit}{count}{smaller}", span / size),
        _ => format!("{}{unit}", span / size),
    }
}

/// A span as the standard library wants it; one that has run out is zero.
pub fn duration(span: Millis) -> std::time::Duration {
    std::time::Duration::from_millis(span.max(0) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_parse_with_and_without_units() {
        for (text, span) in [("30", 30_000), ("90s", 90_000), ("1h30m", 90 * MINUTE), ("0", 0)] {
            assert_eq!(parse_span(text), Ok(span), "{text}");
        }
        for text in ["", "soon", "-5", "5x", "99999999999999999999999"] {
            assert!(parse_span(text).is_err(), "{text}");
        }
    }

    #[test]
    fn spans_print_their_two_largest_units() {
        let printed = [-5, 45_000, 90_000, HOUR, 2 * DAY + 3 * HOUR + MINUTE].map(format_span);
        assert_eq!(printed, ["0s", "45s", "1m30s", "1h", "2d3h"]);
    }
}
