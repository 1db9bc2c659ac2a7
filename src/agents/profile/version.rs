//! An agent's version, as its `--version` prints it.

use std::fmt;

use regex::Regex;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u64; 3]);

impl Version {
    /// Finds the first three numbers that are joined by dots.
    pub fn find_in(text: &str) -> Option<Self> {
        let pattern = Regex::new(r"([0-9]+)\.([0-9]+)\.([0-9]+)").expect("the pattern is valid");
        let (_, [major, minor, patch]) = pattern.captures(text)?.extract();
        Some(Self([
            major.parse().ok()?,
            minor.parse().ok()?,
            patch.parse().ok()?,
        ]))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

#[test]
fn versions_compare_by_their_numbers() {
    assert!(Version::find_in("tool v1.10.0 (beta).") > Version::find_in("1.9.12"));
    assert_eq!(Version::find_in("no 1.2 here"), None);
}
