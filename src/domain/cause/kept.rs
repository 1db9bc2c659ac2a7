//! Keeps what may explain an ending, of output of any size.
//!
//! The end is kept whole. Of what came before, only the lines around a likely clue are.

use memchr::{memchr, memchr_iter, memrchr_iter};

use super::clues::find_hint;
use crate::domain::lines::framer::LineSink;
use crate::domain::lines::source::Reported;

const WHOLE_BYTES: usize = 768 << 10;
const WHOLE_LINES: usize = 10_000;
/// This much of the earlier lines is kept from the start, and as much from their end.
const EXCERPT_BYTES: usize = 128 << 10;
const LINES_BEFORE: usize = 4;
const LINES_AFTER: usize = 16;

#[derive(Default)]
pub struct KeptOutput {
    first_excerpts: String,
    last_excerpts: String,
    end: String,
}

impl KeptOutput {
    /// Takes whole lines, each of which ends in a line feed.
    pub fn add(&mut self, lines: &str) {
        self.end.push_str(lines);
        if self.end.len() > 2 * WHOLE_BYTES {
            self.shorten();
        }
    }

    fn shorten(&mut self) {
        let by_lines = memrchr_iter(b'\n', self.end.as_bytes()).nth(WHOLE_LINES);
        let Some(last_cut) = by_lines.max(self.end.len().checked_sub(WHOLE_BYTES)) else {
            return;
        };
        let cut = next_line(&self.end, last_cut);
        let mut done = 0;
        while let Some(hint) = find_hint(&self.end[done..cut]) {
            let at = done + hint;
            let bytes = self.end.as_bytes();
            let before = memrchr_iter(b'\n', &bytes[done..at]).nth(LINES_BEFORE);
            let after = memchr_iter(b'\n', &bytes[at..cut]).nth(LINES_AFTER);
            let start = before.map_or(done, |line_end| done + line_end + 1);
            done = after.map_or(cut, |line_end| at + line_end + 1);
            if self.first_excerpts.len() < EXCERPT_BYTES {
                self.first_excerpts += &self.end[start..done];
            } else {
                self.last_excerpts += &self.end[start..done];
            }
        }
        self.end.drain(..cut);
        if let Some(surplus @ 1..) = self.last_excerpts.len().checked_sub(EXCERPT_BYTES) {
            self.last_excerpts
                .drain(..next_line(&self.last_excerpts, surplus));
        }
    }

    pub fn text(&mut self) -> String {
        self.shorten();
        [&*self.first_excerpts, &self.last_excerpts, &self.end].concat()
    }
}

fn next_line(text: &str, from: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[from..]).map_or(text.len(), |line_end| from + line_end + 1)
}

impl LineSink for KeptOutput {
    fn add_block(&mut self, block: &str) {
        self.add(block);
    }

    fn add_growing_line(&mut self, line: &str, _: &mut Reported) {
        self.add(line);
    }
}
