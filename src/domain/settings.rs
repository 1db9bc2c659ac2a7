//! The settings file.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use toml::Value;

use super::profile::Profile;
use super::time::SECOND;
use super::watch::LineLimits;
use super::word_enum;

const KEYS: &str = "enabled, wakeOnMatch, notify, showStatus, pollMs, wakeCooldownSeconds, maxMatches, \
    maxLogLines, matchLines, matchChars, maxWatchers, maxConditions, maxRecords, scheduler, sender, profiles";

word_enum!(SchedulerChoice { Auto = "auto", Systemd = "systemd", Embedded = "embedded" });

#[derive(Debug)]
pub struct Settings {
    pub enabled: bool,
    pub wake_on_match: bool,
    pub notify: bool,
    pub show_status: bool,
    pub lines: LineLimits,
    pub match_lines: usize,
    pub max_watchers: usize,
    pub max_conditions: usize,
    pub max_records: usize,
    pub scheduler: SchedulerChoice,
    pub sender: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
    /// What is wrong with the file. A faulty key keeps its default, and the others still count.
    pub faults: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            wake_on_match: false,
            notify: false,
            show_status: true,
            lines: LineLimits {
                poll: 500,
                cooldown: 15 * SECOND,
                max_matches: 200,
                max_log_lines: 500,
                match_chars: 16384,
            },
            match_lines: 50,
            max_watchers: 20,
            max_conditions: 2000,
            max_records: 50,
            scheduler: SchedulerChoice::Auto,
            sender: None,
            profiles: BTreeMap::new(),
            faults: Vec::new(),
        }
    }
}

impl Settings {
    pub fn parse(text: &str) -> Self {
        let mut settings = Self::default();
        match text.parse::<toml::Table>() {
            Err(error) => settings.faults.push(error.to_string().trim_end().into()),
            Ok(table) => {
                for (key, value) in table {
                    if let Err(allowed) = settings.set(&key, value) {
                        settings.faults.push(format!("`{}`: {allowed}", key.escape_debug()));
                    }
                }
            }
        }
        settings
    }

    fn set(&mut self, key: &str, value: Value) -> Result<(), String> {
        let flag = || value.as_bool().ok_or("must be true or false");
        let word = || value.as_str().ok_or("must be a quoted string");
        let number = |range: RangeInclusive<i64>| {
            let allowed = format!("must be a whole number in {}-{}", range.start(), range.end());
            value.as_integer().filter(|number| range.contains(number)).ok_or(allowed)
        };
        let count = |range| number(range).map(|number| number as usize);
        match key {
            "enabled" => self.enabled = flag()?,
            "wakeOnMatch" => self.wake_on_match = flag()?,
            "notify" => self.notify = flag()?,
            "showStatus" => self.show_status = flag()?,
            "pollMs" => self.lines.poll = number(50..=60_000)?,
            "wakeCooldownSeconds" => self.lines.cooldown = number(0..=3600)? * SECOND,
            "maxMatches" => self.lines.max_matches = count(1..=10_000)?,
            "maxLogLines" => self.lines.max_log_lines = count(1..=5000)?,
            "matchLines" => self.match_lines = count(1..=2000)?,
            "matchChars" => self.lines.match_chars = count(1024..=262_144)?,
            "maxWatchers" => self.max_watchers = count(1..=200)?,
            "maxConditions" => self.max_conditions = count(1..=10_000)?,
            "maxRecords" => self.max_records = count(1..=1000)?,
            "scheduler" => self.scheduler = word()?.parse()?,
            "sender" => self.sender = Some(word()?.into()),
            "profiles" => self.profiles = Profile::overrides(value)?,
            _ => return Err(format!("unknown key; the keys are {KEYS}")),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_faulty_key_is_named_and_the_rest_still_counts() {
        let settings = Settings::parse("pollMs = 5\nmaxMatches = 7\ncolour = true");
        assert_eq!((settings.lines.poll, settings.lines.max_matches), (500, 7));
        let faults = settings.faults.join("\n");
        assert!(faults.contains("`pollMs`: must be a whole number in 50-60000"), "{faults}");
        assert!(faults.contains("`colour`: unknown key"), "{faults}");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let settings = Settings::parse("\u{feff}notify = true\r\n\r\nmaxRecords = 3\r\n");
        assert_eq!((settings.notify, settings.max_records, settings.faults), (true, 3, vec![]));
    }

    #[test]
    fn every_listed_key_is_known() {
        for key in KEYS.split(", ") {
            let fault = Settings::default().set(key, Value::Float(0.5)).unwrap_err();
            assert!(!fault.contains("unknown key"), "{key}");
        }
    }
}
