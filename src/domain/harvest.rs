//! What a follower has read since it last wrote to the store, in bounded memory.

use std::collections::VecDeque;

use super::text::{clip, first_chars, one_line};
use super::watch::LineLimits;

/// How many matched lines a notice keeps, and how much of each.
pub const SAMPLE_LINES: usize = 20;
const SAMPLE_CHARS: usize = 200;
const RAW_LINE_CHARS: usize = 2000;

/// The last lines pushed. Their buffers are reused, so a flood allocates nothing.
#[derive(Debug)]
pub struct LastLines {
    lines: VecDeque<String>,
    pub limit: usize,
}

impl LastLines {
    fn new(limit: usize) -> Self {
        Self { lines: VecDeque::new(), limit }
    }

    fn push(&mut self, line: &str) {
        let oldest = if self.lines.len() == self.limit { self.lines.pop_front() } else { None };
        let mut buffer = oldest.unwrap_or_default();
        line.clone_into(&mut buffer);
        self.lines.push_back(buffer);
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(String::as_str)
    }
}

#[derive(Debug)]
pub struct Harvest {
    pub lines: u64,
    pub matches: u64,
    /// The first matches, as a notice quotes them.
    pub samples: Vec<String>,
    pub last_matches: LastLines,
    pub tail: LastLines,
}

impl Harvest {
    pub fn new(limits: &LineLimits) -> Self {
        Self::keeping(limits.max_matches, limits.max_log_lines)
    }

    fn keeping(matches: usize, lines: usize) -> Self {
        Self {
            lines: 0,
            matches: 0,
            samples: Vec::new(),
            last_matches: LastLines::new(matches),
            tail: LastLines::new(lines),
        }
    }

    pub fn count_lines(&mut self, lines: &str) {
        self.lines += bytecount::count(lines.as_bytes(), b'\n') as u64;
    }

    pub fn add_match(&mut self, line: &str) {
        self.matches += 1;
        if self.samples.len() < SAMPLE_LINES {
            self.samples.push(clip(&one_line(line), SAMPLE_CHARS));
        }
        self.last_matches.push(line);
    }

    /// An empty one with the same limits.
    pub fn fresh(&self) -> Self {
        Self::keeping(self.last_matches.limit, self.tail.limit)
    }

    pub fn append(&mut self, later: Self) {
        self.lines += later.lines;
        self.matches += later.matches;
        self.samples.extend(later.samples);
        self.samples.truncate(SAMPLE_LINES);
        later.last_matches.iter().for_each(|line| self.last_matches.push(line));
        later.tail.iter().for_each(|line| self.tail.push(line));
    }

    pub fn add_to_tail(&mut self, lines: &str) {
        let before = memchr::memrchr_iter(b'\n', lines.as_bytes()).nth(self.tail.limit);
        for line in lines[before.map_or(0, |end| end + 1)..].lines() {
            self.tail.push(first_chars(line, RAW_LINE_CHARS));
        }
    }
}

#[test]
fn only_the_newest_lines_are_kept_but_all_are_counted() {
    let limits = LineLimits { poll: 0, cooldown: 0, max_matches: 2, max_log_lines: 3, match_chars: 9 };
    let mut harvest = Harvest::new(&limits);
    for block in ["a\nb\nc\nd\ne\n", "f\n"] {
        harvest.count_lines(block);
        harvest.add_to_tail(block);
        block.lines().for_each(|line| harvest.add_match(line));
    }
    assert_eq!((harvest.lines, harvest.matches, harvest.samples[0].as_str()), (6, 6, "a"));
    assert_eq!(harvest.tail.iter().collect::<String>(), "def");
    assert_eq!(harvest.last_matches.iter().collect::<String>(), "ef");
}
