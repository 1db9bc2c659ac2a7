//! Finds the matching lines in a block, without looking at the others one by one.

use memchr::{memchr, memrchr};
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};

use super::pattern::Pattern;
use super::text::first_chars;
use super::watch::Lines;

#[derive(Clone)]
pub struct Matcher {
    pattern: Regex,
    cache: Cache,
    excludes: Vec<Regex>,
    match_chars: usize,
}

impl Matcher {
    /// None for a watch without a pattern.
    pub fn of(lines: &Lines) -> Result<Option<Self>, String> {
        lines.pattern.as_ref().map(|pattern| Self::new(pattern, &lines.excludes, lines.limits.match_chars)).transpose()
    }

    fn new(pattern: &Pattern, excludes: &[Pattern], match_chars: usize) -> Result<Self, String> {
        let pattern = pattern.compile()?;
        let excludes = excludes.iter().map(Pattern::compile).collect::<Result<_, _>>()?;
        Ok(Self { cache: pattern.create_cache(), pattern, excludes, match_chars })
    }

    /// `lines` ends in a line feed.
    pub fn search(&mut self, mut lines: &str, found: &mut impl FnMut(&str)) {
        while !lines.is_empty() {
            let (searched, end) = match self.end_of_short_lines(lines.as_bytes()) {
                Some(end) => (&lines[..end], end),
                None => {
                    let end = memchr(b'\n', lines.as_bytes()).expect("a block ends in a line feed");
                    (first_chars(&lines[..end], self.match_chars), end)
                }
            };
            self.search_whole_lines(searched, found);
            lines = &lines[end + 1..];
        }
    }

    /// Where the lines at the start that are short enough to be matched whole end.
    fn end_of_short_lines(&self, lines: &[u8]) -> Option<usize> {
        let last_end_in_reach = |from: usize| {
            let window = &lines[from..lines.len().min(from + self.match_chars)];
            memrchr(b'\n', window).map(|end| from + end)
        };
        std::iter::successors(last_end_in_reach(0), |end| last_end_in_reach(end + 1)).last()
    }

    fn search_whole_lines(&mut self, lines: &str, found: &mut impl FnMut(&str)) {
        let bytes = lines.as_bytes();
        let mut from = 0;
        while from <= bytes.len() {
            let input = Input::new(lines).range(from..).earliest(true);
            let Some(hit) = self.pattern.search_half_with(&mut self.cache, &input) else { return };
            let at = hit.offset();
            let start = memrchr(b'\n', &bytes[..at]).map_or(0, |before| before + 1);
            let end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |after| at + after);
            let line = &lines[start..end];
            if !self.excludes.iter().any(|exclude| exclude.is_match(line)) {
                found(line);
            }
            from = end + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::RegexBuilder;

    use super::*;
    use crate::domain::framer::Framer;
    use crate::domain::text::without_escapes;

    const MATCH_CHARS: usize = 24;
    const PATTERNS: [&str; 9] =
        ["error", "^ERROR.*full$", r"r\s+f", "[^x]+é", "^$", r"\Afull|R\z", r"\bfull\b", "x*", "(?s)R.f"];
    const WORDS: [&str; 16] = [
        "ERROR",
        "ERR",
        "OR",
        " ",
        "full",
        "skip",
        "é",
        "😀",
        "\u{a0d}",
        "\n",
        "\r",
        "\r\n",
        "\0",
        "\x1b[31m",
        "\x1b]0;",
        "xxxxxxxxxxx",
    ];

    /// The contract, one line at a time.
    fn reference(text: &str, pattern: &str) -> Vec<String> {
        let pattern = RegexBuilder::new(pattern).case_insensitive(true).build().unwrap();
        let text = without_escapes(&text.replace('\0', "")).replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().map(|line| line.chars().take(MATCH_CHARS).collect::<String>());
        lines.filter(|line| pattern.is_match(line) && !line.contains("skip")).collect()
    }

    fn matches(bytes: &[u8], cuts: &[usize], pattern: &str) -> Vec<String> {
        let excludes = [Pattern::new("skip", false)];
        let mut matcher = Matcher::new(&Pattern::new(pattern, false), &excludes, MATCH_CHARS).unwrap();
        let (mut framer, mut found, mut rest) = (Framer::new(None, MATCH_CHARS), Vec::new(), bytes);
        for &cut in cuts.iter().chain([&usize::MAX]) {
            let piece;
            (piece, rest) = rest.split_at(cut.min(rest.len()));
            framer.feed(piece, &mut |lines| matcher.search(lines, &mut |line| found.push(line.to_owned())));
        }
        found
    }

    proptest! {
        #![proptest_config(crate::domain::seeded(600))]

        #[test]
        fn any_cuts_and_any_marked_encoding_give_the_reference_matches(
            words in prop::collection::vec(prop::sample::select(&WORDS[..]), 0..60),
            cuts in prop::collection::vec(0..12usize, 0..60),
            pattern in prop::sample::select(&PATTERNS[..]),
        ) {
            let text = words.concat() + "\n";
            let marked = format!("\u{feff}{text}");
            let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            for bytes in [text.as_bytes(), marked.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
                prop_assert_eq!(matches(bytes, &cuts, pattern), reference(&text, pattern));
            }
        }
    }

    #[test]
    fn a_stray_byte_is_one_character() {
        assert_eq!(matches(b"ERROR caf\xe9 full\n", &[], "^ERROR caf. full$"), ["ERROR caf\u{fffd} full"]);
    }
}
