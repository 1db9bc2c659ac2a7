//! A watch's name, which is safe in a unit name, a file name and a shell command.

use serde::{Deserialize, Serialize};

const MAX_LEN: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name(String);

fn is_allowed(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '_' | '-')
}

impl Name {
    /// Names made from free text, best first: `server-log`, `server-log-2`, ...
    pub fn made_from(text: &str) -> impl Iterator<Item = Self> + use<> {
        let lower = text.to_lowercase();
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
        let mut stem = words.filter(|word| !word.is_empty()).take(4).collect::<Vec<_>>().join("-");
        stem.truncate(40);
        if stem.is_empty() {
            stem.push_str("lines");
        }
        let numbered = move |n| if n == 1 { stem.clone() } else { format!("{stem}-{n}") };
        (1..).map(numbered).filter_map(|name| name.parse().ok())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "meta" {
            return Err("the name `meta` is reserved for the meta-watch; choose another");
        }
        let fits = (1..=MAX_LEN).contains(&text.len());
        if !fits || text.starts_with(['-', '_']) || !text.chars().all(is_allowed) {
            return Err("a name must match [a-z0-9][a-z0-9_-]{0,62}, like ci-green");
        }
        Ok(Self(text.into()))
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documented_form_is_a_name() {
        for name in ["a", "0-x_y", &"a".repeat(63)] {
            assert!(name.parse::<Name>().is_ok(), "{name}");
        }
        for name in ["", "meta", "-a", "_a", "A", "a.b", "a b", "é", &"a".repeat(64)] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }

    #[test]
    fn any_source_gives_a_name() {
        let first = |text| Name::made_from(text).next().unwrap().0;
        assert_eq!(first("Server.log"), "server-log");
        assert_eq!(first("日本語"), "lines");
        assert_eq!(first("meta"), "meta-2");
    }
}
