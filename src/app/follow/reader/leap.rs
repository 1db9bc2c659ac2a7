//! Works off a long backlog on two cores. Each copies and searches its own stretch, so no text passes between them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use super::{NEAR_THE_END, Reader, Source};
use crate::domain::framer::BLOCK_BYTES;
use crate::domain::matcher::Matcher;
use crate::sys::source::Scout;

impl Reader {
    /// Reads `blocks` blocks, while a scout reads on from their end. If the two do not meet, as after a rotation or
    /// within a very long line, the scout's work is dropped. Without a long backlog it does nothing.
    pub(super) fn leap(&mut self, blocks: usize) -> io::Result<()> {
        let Some((mut scout, mut matcher)) = self.scout(blocks) else { return Ok(()) };
        let (mut harvest, arrived) = (self.harvest.fresh(), AtomicBool::new(false));
        let mut gather = |lines: &str| {
            harvest.count_lines(lines);
            matcher.search(lines, &mut |line| harvest.add_match(line));
        };
        thread::scope(|scope| {
            // Whatever a scout leaves that fails, or gets no thread, is read in its turn.
            let _ = thread::Builder::new().spawn_scoped(scope, || {
                while scout.backlog() > NEAR_THE_END && scout.read(&mut gather).unwrap_or(false) {
                    if arrived.load(Ordering::Relaxed) {
                        break;
                    }
                }
            });
            let read = (0..blocks).try_for_each(|_| self.read_block().map(drop));
            arrived.store(true, Ordering::Relaxed);
            read
        })?;
        if let Source::File(file) = &mut self.source
            && file.catch_up_with(scout)
        {
            self.harvest.append(harvest);
        }
        Ok(())
    }

    fn scout(&self, blocks: usize) -> Option<(Scout, Matcher)> {
        let (Source::File(file), Some(matcher), false) = (&self.source, &self.matcher, self.once) else { return None };
        if file.backlog() <= NEAR_THE_END + (blocks * BLOCK_BYTES) as u64 {
            return None;
        }
        Some((file.scout(blocks)?, matcher.clone()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::domain::pattern::Pattern;
    use crate::domain::watch::Lines;
    use crate::sys::source::FileSource;

    fn reader_of(log: &Path) -> Reader {
        let lines = Lines {
            pattern: Some(Pattern::new("ERROR", true)),
            excludes: vec![Pattern::new("7 ERROR", true)],
            ..Lines::of_file(log)
        };
        let checkpoint = FileSource::first_checkpoint(log, &lines, true, false).unwrap();
        Reader::start(&lines, checkpoint, Default::default()).unwrap()
    }

    /// Numbered lines of the given lengths, and then enough short ones for leaps to reach them all.
    fn text(lengths: &[usize], line_end: &str) -> String {
        let lines = lengths.iter().chain([&1000; 6000]).enumerate();
        lines.map(|(n, &length)| format!("{n} ERROR é\x1b[0m{}{line_end}", "x".repeat(length))).collect()
    }

    /// All that a reader has gathered at the end of its log.
    fn outcome(mut reader: Reader, leap: Option<usize>) -> String {
        while reader.read_block().unwrap() {
            leap.into_iter().for_each(|blocks| reader.leap(blocks).unwrap());
        }
        format!("{:?} {:?}", reader.harvest, reader.checkpoint())
    }

    proptest! {
        #![proptest_config(crate::domain::seeded(6))]

        #[test]
        fn leaps_gather_what_plain_reading_does(
            lengths in prop::collection::vec(prop_oneof![9 => 0..40_000usize, 1 => 0..3 * BLOCK_BYTES], 0..60),
            line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
            utf16: bool,
            blocks in 1..4usize,
        ) {
            let (log, text) = (tempfile::NamedTempFile::new().unwrap(), text(&lengths, line_end));
            let wide = || format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
            fs::write(&log, if utf16 { wide() } else { text.clone().into_bytes() }).unwrap();
            prop_assert!(outcome(reader_of(log.path()), Some(blocks)) == outcome(reader_of(log.path()), None));
        }
    }

    #[test]
    fn a_leap_passes_the_blocks_that_it_read_itself() {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(&log, text(&[], "\n")).unwrap();
        let mut reader = reader_of(log.path());
        reader.leap(2).unwrap();
        assert!(reader.checkpoint().unwrap().position > 2 * BLOCK_BYTES as u64);
    }

    #[test]
    fn a_scout_is_not_followed_once_the_log_was_rewritten() {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(&log, text(&[], "\n")).unwrap();
        let mut reader = reader_of(log.path());
        let (scout, _) = reader.scout(1).unwrap();
        fs::write(&log, text(&[], "\n").replace("ERROR", "OTHER")).unwrap();
        reader.read_block().unwrap();
        let Source::File(file) = &mut reader.source else { unreachable!() };
        assert_eq!(file.checkpoint().position, BLOCK_BYTES as u64);
        assert!(!file.catch_up_with(scout));
    }
}
