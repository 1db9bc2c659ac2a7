//! Chooses the lines of a job's output that a wake quotes.
//!
//! While the job runs, the first and the last few clues of each kind are kept, with the lines around
//! them. The choice among those is made once, at the end.

use std::collections::{BTreeMap, VecDeque};

use memchr::{memchr, memrchr};

use super::clues::{Clue, clue_of, find_hint, has_location};
use crate::domain::text::one_line;

const MAX_LINES: usize = 12;
const MAX_BYTES: usize = 1200;
const MAX_LINE_BYTES: usize = 240;
const SUMMARY_LINES: usize = 3;
/// This many clues of each kind are kept from the start of the output, and as many from its end.
const KEPT_CLUES: usize = 4;
const LINES_BEFORE: usize = 4;
const LINES_AFTER: usize = 10;
/// A line is kept with its padding, which can be as wide as the terminal.
const KEPT_LINE_BYTES: usize = 2000;

#[derive(Clone)]
struct Line {
    /// Where the line starts in the whole output.
    offset: u64,
    text: String,
}

/// A clue with the lines around it.
struct Excerpt {
    clue: Clue,
    line: Line,
    /// The nearest line comes first.
    before: Vec<Line>,
    after: Vec<Line>,
}

#[derive(Default)]
pub struct Explainer {
    /// How many bytes have been added.
    offset: u64,
    last: VecDeque<Line>,
    excerpts: BTreeMap<Clue, Vec<Excerpt>>,
}

impl Explainer {
    /// Takes whole lines, each of which ends in a line feed.
    pub fn add(&mut self, block: &str) {
        for excerpt in self.excerpts.values_mut().flatten() {
            let missing = LINES_AFTER - excerpt.after.len();
            excerpt
                .after
                .extend(lines_from(block, self.offset).take(missing));
        }
        for (clue, starts) in find_clues(block) {
            for start in starts {
                self.keep(clue, block, start);
            }
        }
        let newest: Vec<Line> = lines_back(block, self.offset).take(MAX_LINES).collect();
        for line in newest.into_iter().rev() {
            if self.last.len() == MAX_LINES {
                self.last.pop_front();
            }
            self.last.push_back(line);
        }
        self.offset += block.len() as u64;
    }

    /// The lines that best explain why the job failed, or else the last ones.
    pub fn failure_lines(&self) -> Vec<String> {
        let tests: Vec<&Excerpt> = self.of(Clue::FailedTest).collect();
        let diagnostics: Vec<&Excerpt> = self.of(Clue::Diagnostic).collect();
        let exceptions = self.exceptions();
        let kinds = [&tests, &diagnostics, &exceptions];
        let firsts: Vec<&Excerpt> = kinds
            .iter()
            .filter_map(|kind| kind.first().copied())
            .collect();

        let mut choice = Choice::default();
        choice.add(firsts.iter().map(|first| &first.line));
        for first in &firsts {
            choice.add(first.details());
        }
        choice.add(self.latest(Clue::FailureSummary, 1));
        if firsts.is_empty() {
            choice.add(self.last.iter().rev().take(SUMMARY_LINES));
            choice.add(self.latest(Clue::Mention, KEPT_CLUES));
            choice.add(self.last.iter().rev());
        } else if tests.is_empty() && diagnostics.is_empty() {
            // The job may have survived its exceptions, and ended for another reason.
            choice.add(self.last.iter().rev().take(SUMMARY_LINES));
        }
        choice.add(tests.iter().map(|test| &test.line));
        for rank in 1..2 * KEPT_CLUES {
            for excerpt in kinds.iter().filter_map(|kind| kind.get(rank)) {
                choice.add([&excerpt.line]);
                choice.add(excerpt.location());
            }
        }
        choice.into_lines()
    }

    /// The lines that a job which succeeded is quoted with.
    pub fn last_lines(&self) -> Vec<String> {
        let mut choice = Choice::default();
        choice.add(self.latest(Clue::SuccessSummary, SUMMARY_LINES - 1));
        for line in self.last.iter().rev() {
            if choice.lines.len() < SUMMARY_LINES {
                choice.add([line]);
            }
        }
        choice.into_lines()
    }

    fn keep(&mut self, clue: Clue, block: &str, start: usize) {
        let mut following = lines_from(&block[start..], self.offset + start as u64);
        let Some(line) = following.next() else {
            return;
        };
        let earlier = self.last.iter().rev().cloned();
        let before = lines_back(&block[..start], self.offset).chain(earlier);
        let excerpts = self.excerpts.entry(clue).or_default();
        if excerpts.len() == 2 * KEPT_CLUES {
            excerpts.remove(KEPT_CLUES);
        }
        excerpts.push(Excerpt {
            clue,
            line,
            before: before.take(LINES_BEFORE).collect(),
            after: following.take(LINES_AFTER).collect(),
        });
    }

    fn of(&self, clue: Clue) -> impl DoubleEndedIterator<Item = &Excerpt> {
        self.excerpts.get(&clue).into_iter().flatten()
    }

    fn latest(&self, clue: Clue, count: usize) -> impl Iterator<Item = &Line> {
        self.of(clue).rev().take(count).map(|excerpt| &excerpt.line)
    }

    /// The exceptions, with the likeliest cause first. Code that works may log some too.
    fn exceptions(&self) -> Vec<&Excerpt> {
        let mut exceptions: Vec<&Excerpt> = self.of(Clue::Exception).collect();
        let failure = self
            .of(Clue::FailedTest)
            .chain(self.of(Clue::Diagnostic))
            .next();
        let since = failure.map_or(u64::MAX, |failure| failure.line.offset);
        let earlier = exceptions.partition_point(|exception| exception.line.offset < since);
        if earlier == exceptions.len() {
            exceptions.reverse();
            return exceptions;
        }
        exceptions.split_off(earlier)
    }
}

impl Excerpt {
    /// The lines that say where it happened and what was wrong.
    fn details(&self) -> Vec<&Line> {
        let mut details = Vec::from_iter(self.location());
        let mut is_announced = self.line.text.ends_with(':');
        for line in self.after.iter().take(3) {
            let belongs = is_announced || is_indented(line) || line.text.contains(" | ");
            if !belongs || (self.clue == Clue::FailedTest && clue_of(&line.text).is_some()) {
                break;
            }
            details.push(line);
            is_announced = false;
        }
        details
    }

    /// The nearby line that names the place, if the clue itself does not.
    fn location(&self) -> Option<&Line> {
        if has_location(&self.line.text) {
            return None;
        }
        // A traceback and a test's own messages come before the verdict, and are indented.
        let mut above = self.before.iter().take_while(|line| is_indented(line));
        let mut below = self
            .after
            .iter()
            .take_while(|line| !starts_another_report(line));
        let is_place =
            |line: &&Line| has_location(&line.text) && clue_of(&line.text) != Some(Clue::Harmless);
        let next = self.after.first().filter(|line| is_indented(line));
        next.filter(is_place)
            .or_else(|| above.find(is_place))
            .or_else(|| below.find(is_place))
    }
}

/// The lines that are chosen so far, by their offsets. What is added first has the room first.
#[derive(Default)]
struct Choice {
    lines: BTreeMap<u64, String>,
    bytes: usize,
}

impl Choice {
    fn add<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line>) {
        for line in lines {
            let text = tidy(&line.text);
            let fits = self.lines.len() < MAX_LINES && self.bytes + text.len() <= MAX_BYTES;
            let is_new = !self.lines.values().any(|chosen| *chosen == text);
            if fits && is_new && !text.is_empty() {
                self.bytes += text.len();
                self.lines.insert(line.offset, text);
            }
        }
    }

    fn into_lines(self) -> Vec<String> {
        self.lines.into_values().collect()
    }
}

/// Finds where the first and the last few clues of each kind start. Only those are worth copying.
fn find_clues(block: &str) -> BTreeMap<Clue, Vec<usize>> {
    let bytes = block.as_bytes();
    let mut found: BTreeMap<Clue, Vec<usize>> = BTreeMap::new();
    let mut previous = ("", None);
    let mut from = 0;
    while let Some(hint) = find_hint(&block[from..]) {
        let at = from + hint;
        let start = memrchr(b'\n', &bytes[..at]).map_or(0, |before| before + 1);
        from = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |after| at + after + 1);
        let line = &block[start..from];
        if line != previous.0 {
            previous = (line, clue_of(line));
        }
        if let Some(clue) = previous.1.filter(|&clue| clue != Clue::Harmless) {
            let starts = found.entry(clue).or_default();
            if starts.len() == 2 * KEPT_CLUES {
                starts.remove(KEPT_CLUES);
            }
            starts.push(start);
        }
    }
    found
}

/// The lines of a text that have words. The text starts at `offset` of the output.
fn lines_from(text: &str, mut offset: u64) -> impl Iterator<Item = Line> {
    text.split_inclusive('\n').filter_map(move |line| {
        let start = offset;
        offset += line.len() as u64;
        line_with_words(line, start)
    })
}

/// The same as [`lines_from`], with the last line first.
fn lines_back(text: &str, offset: u64) -> impl Iterator<Item = Line> {
    let mut start = offset + text.len() as u64;
    text.split_inclusive('\n').rev().filter_map(move |line| {
        start -= line.len() as u64;
        line_with_words(line, start)
    })
}

fn line_with_words(line: &str, offset: u64) -> Option<Line> {
    let text = line[..line.floor_char_boundary(KEPT_LINE_BYTES)].trim_end();
    // A log level before a rule or before nothing is no word.
    let message = match text.split_once(']') {
        Some((level, rest)) if is_log_level(level) => rest,
        _ => text,
    };
    message.contains(char::is_alphanumeric).then(|| Line {
        offset,
        text: text.into(),
    })
}

fn is_log_level(text: &str) -> bool {
    text.strip_prefix('[')
        .is_some_and(|level| level.bytes().all(|byte| byte.is_ascii_uppercase()))
}

fn is_indented(line: &Line) -> bool {
    line.text.starts_with([' ', '\t'])
}

fn starts_another_report(line: &Line) -> bool {
    match clue_of(&line.text) {
        Some(Clue::Harmless) => !is_indented(line),
        None | Some(Clue::Exception) => false,
        Some(_) => true,
    }
}

/// Takes out padding, long rules and a spinner, and clips the line.
fn tidy(line: &str) -> String {
    let is_spinner = |c| matches!(c, '\u{2800}'..='\u{28ff}');
    let is_rule = |word: &str| word.len() > 8 && !word.contains(char::is_alphanumeric);
    let line = one_line(line.trim_start_matches(is_spinner));
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| !is_rule(word))
        .collect();
    let mut text = words.join(" ");
    if text.len() > MAX_LINE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_LINE_BYTES - '…'.len_utf8()));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    /// Each sample in `tests/outputs`, with what must be quoted of it.
    const FAILURES: &[(&str, &[&str])] = &[
        (
            "pytest-fail",
            &[
                "test_total_adds_all",
                "test_cart.py:10",
                "assert 3 == 5",
                "1 failed",
            ],
        ),
        (
            "cargo-test-fail",
            &[
                "total_adds_all ... FAILED",
                "src/lib.rs:5",
                "left: 3",
                "right: 5",
            ],
        ),
        (
            "rustc-fail",
            &["mismatched types", "src/main.rs:4", "expected `String`"],
        ),
        (
            "go-fail",
            &[
                "FAIL: TestTotalAddsAll",
                "cart_test.go:4: total = 3, want 5",
            ],
        ),
        (
            "vitest-fail",
            &["total adds all", "expected 3 to be 5", "cart.test.js:4"],
        ),
        (
            "tsc-fail",
            &["ts/cart.ts:1:7 - error TS2322", "Found 2 errors"],
        ),
        ("make-fail", &["cart.c:4:18: error", "Error 1"]),
        (
            "maven-fail",
            &[
                "totalAddsAll",
                "expected:<5> but was:<3>",
                "CartTest.java:6",
            ],
        ),
        (
            "maven-compile-fail",
            &["Cart.java:[2,61] cannot find symbol", "variable c"],
        ),
        (
            "node-test-fail",
            &["total adds all", "3 !== 5", "cart.test.js:3"],
        ),
        (
            "unittest-fail",
            &["test_total_adds_all", "line 5, in test_lookup", "KeyError"],
        ),
    ];
    const SUCCESSES: &[(&str, &str)] = &[
        ("pytest-pass", "6 passed"),
        ("cargo-test-pass", "3 passed"),
        ("vitest-pass", "2 passed"),
        ("node-test-pass", "pass 2"),
        ("maven-pass", "Tests run: 2"),
    ];
    const PIECES: [&str; 14] = [
        "\n",
        "\n",
        "  ",
        "error: ",
        "FAIL x",
        "a.c:1:2: ",
        "E  ",
        "ValueError: ",
        "1 failed",
        "2 passed",
        "× é",
        "[INFO]",
        "\x07",
        "a long stretch of ordinary words, to fill the room up",
    ];

    fn sample(name: &str) -> String {
        let path = format!("{}/tests/outputs/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        std::fs::read_to_string(path).unwrap()
    }

    fn explained(output: &str, lines_in_a_block: usize) -> Explainer {
        let mut explainer = Explainer::default();
        let lines: Vec<&str> = output.split_inclusive('\n').collect();
        for block in lines.chunks(lines_in_a_block) {
            explainer.add(&block.concat());
        }
        explainer
    }

    fn numbered(words: &str) -> String {
        (0..500).map(|n| format!("{words} {n}\n")).collect()
    }

    #[test]
    fn the_cause_is_named_whatever_comes_before_and_after_it() {
        let noise = numbered("12:00:01 ERROR cannot reach the metrics server, attempt");
        let clean_up = numbered("removing volume");
        for (name, wanted) in FAILURES {
            for (before, after) in [("", ""), ("", &*clean_up), (&*noise, &*noise)] {
                let output = format!("{before}{}{after}", sample(name));
                let lines = explained(&output, 64).failure_lines().join("\n");
                for words in *wanted {
                    assert!(lines.contains(words), "{name} lacks {words}:\n{lines}");
                }
                for words in [
                    "metrics",
                    "is_logged",
                    "retried",
                    "warning:",
                    "removing",
                    "taken",
                ] {
                    assert!(!lines.contains(words), "{name} has {words}:\n{lines}");
                }
            }
        }
    }

    #[test]
    fn a_job_that_passed_is_quoted_with_its_summary() {
        for (name, wanted) in SUCCESSES {
            for after in [String::new(), numbered("removing volume")] {
                let lines = explained(&(sample(name) + &after), 64).last_lines();
                assert!(lines.concat().contains(wanted), "{name}: {lines:?}");
            }
        }
    }

    #[test]
    fn each_of_several_failed_tests_is_named() {
        let report = |verdict: &str, name: &str, error: &str| {
            format!(
                "{verdict}: {name} (test_x.T.{name})\nTraceback (most recent call last):\n  \
                 File \"test_x.py\", line 4, in {name}\n    check_{name}()\n{error}\n\n"
            )
        };
        let mut output = report("ERROR", "test_0", "KeyError: 'x'");
        for n in 1..6 {
            let error = format!("AssertionError: {n} != 0");
            output += &report("FAIL", &format!("test_{n}"), &error);
        }
        let lines = explained(&output, 64).failure_lines().join("\n");
        assert!(lines.contains("KeyError: 'x'"), "{lines}");
        for n in 0..6 {
            assert!(lines.contains(&format!(": test_{n} (")), "{lines}");
        }
    }

    #[test]
    fn without_a_clue_the_last_lines_are_quoted() {
        let explainer = explained(&(numbered("step") + "\n-----\n"), 7);
        assert_eq!(explainer.last_lines(), ["step 497", "step 498", "step 499"]);
        assert_eq!(explainer.failure_lines()[0], "step 488");
    }

    #[test]
    fn a_traceback_is_quoted_with_its_last_frame() {
        let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 9, in main\n    \
            load()\n  File \"b.py\", line 2, in load\n    rows[key]\nKeyError: 'id'\n";
        let lines = explained(&(traceback.to_owned() + &numbered("step")), 1).failure_lines();
        assert_eq!(
            lines[..2],
            ["File \"b.py\", line 2, in load", "KeyError: 'id'"]
        );
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn the_choice_is_bounded_and_the_same_however_the_output_is_cut(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..300),
            lines_in_a_block in 1..9usize,
        ) {
            let output = pieces.concat() + "\n";
            let whole = explained(&output, usize::MAX);
            let cut = explained(&output, lines_in_a_block);
            let lines = cut.failure_lines();
            prop_assert!(lines.len() <= MAX_LINES && lines.concat().len() <= MAX_BYTES);
            prop_assert!(cut.last_lines().len() <= SUMMARY_LINES);
            prop_assert_eq!(lines, whole.failure_lines());
            prop_assert_eq!(cut.last_lines(), whole.last_lines());
        }
    }
}
