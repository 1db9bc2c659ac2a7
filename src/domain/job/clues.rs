//! What the lines that explain a job's ending look like, whichever tool wrote them.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clue {
    /// A passing test, a warning or a piece of source code, whatever words it has.
    Harmless,
    /// A count of failures, or a build tool's last word.
    FailureSummary,
    FailedTest,
    /// An error at a place in a file.
    Diagnostic,
    /// An exception, a failed assertion or a program's own complaint.
    Exception,
    SuccessSummary,
    /// A line that only speaks of an error, as the log of a healthy run does too.
    Mention,
}

/// The first rule that fits a line says what it is.
const RULES: &[(Clue, &str)] = &[
    (
        Clue::Harmless,
        r"^\s*(ok\s|✓|✔|√|(--- )?PASS\b|=== )\s*[^\d\s]",
    ),
    (
        Clue::Harmless,
        r"^\s*ok \d|\.\.\. ok$|\bPASSED\s*(\[.*\])?$",
    ),
    (Clue::Harmless, r"(^|: |- )(warning|note|help)\b|^\[WARN"),
    (Clue::Harmless, r"^[\s>]*\d* ?\|"),
    (Clue::FailedTest, r"^[\s-]*FAIL(ED)?:?\s+[\w./]"),
    (
        Clue::FailureSummary,
        r"\b[1-9]\d* (tests? )?(failed|failing|failures?|errors?)\b",
    ),
    (
        Clue::FailureSummary,
        r"\b(?i:failures|errors|failed)[:=] ?[1-9]",
    ),
    (Clue::FailureSummary, r"^\S+: \*\*\* |\bBUILD FAIL"),
    (
        Clue::FailedTest,
        r"\w.*\s(FAILED|FAIL|FAILURE!|ERROR!)\s*(\[.*\])?$",
    ),
    (Clue::FailedTest, r"^\s*(not ok\b|(✗|✘|✖|✕|×|●) \S)"),
    (
        Clue::FailedTest,
        r"^ERROR \S+::|^ERROR: \w+ \([\w.]+\)|(::\S+|\.\.\.) ERROR\s*(\[.*\])?$",
    ),
    (
        Clue::Diagnostic,
        r"\.\w+[:(]\d+[\d:,)]*( -)? (fatal )?(error( [A-Z]+\d+)?[:\[]|\w+Error$)",
    ),
    (
        Clue::Diagnostic,
        r"^\[ERROR\] \S+\.\w+:\[?\d|^\S+\.\w+:\d+:\d+: ",
    ),
    (
        Clue::Diagnostic,
        r"^error\[\w+\]|\bpanicked at |\bundefined reference\b",
    ),
    (
        Clue::Exception,
        r"^\s*([\w.$]+\.)?([A-Z]\w*)?(Error|Exception)( \[\w+\])?(:|$)",
    ),
    (
        Clue::Exception,
        r"^E  +\S|^(\S+: )?(error|fatal|fatal error|panic): ",
    ),
    (
        Clue::Exception,
        r"^Exception in |Segmentation fault|command not found|Assertion .* failed",
    ),
    (
        Clue::SuccessSummary,
        r"\b[1-9]\d* (tests? )?(passed|passing)\b|\bpass +[1-9]\d*$|Tests run: |\bBUILD SUCCESS",
    ),
    (Clue::Mention, r"\b(?i:error|fatal|failed|failure)\b"),
];

/// Every line that a rule other than a harmless one fits has one of these in it.
const HINTS: &str = "rror|RROR|fail|Fail|FAIL|atal|FATAL|panic|Exception|not ok|✗|✘|✖|✕|×|●|\
    \\*\\*\\* |\\nE  |^E  |undefined ref|Segmentation|not found|pass|Tests run|SUCCESS|\
    :[0-9]+:[0-9]+: ";
/// A rule looks no further into a line than this. A summary may be centred on a wide terminal.
const JUDGED_BYTES: usize = 1200;

static RULE_SET: LazyLock<RegexSet> = LazyLock::new(|| {
    let rules = RULES.iter().map(|(_, rule)| in_ascii(rule));
    RegexSet::new(rules).expect("the rules are valid")
});
static HINT: LazyLock<Regex> = LazyLock::new(|| compile(HINTS));
static LOCATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"\w\.[A-Za-z]\w*(:\[?|\(|"?,? line )\d"#));
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"node_modules|node:|-packages/|/rustc/|/usr/lib|\bat (java\.|jdk\.|org\.junit)")
});

/// With Unicode's word boundaries and classes, the regexes would be large and slow.
fn in_ascii(rule: &str) -> String {
    rule.replace(r"\b", r"(?-u:\b)")
        .replace(r"\w", "[[:word:]]")
        .replace(r"\d", "[0-9]")
}

fn compile(rule: &str) -> Regex {
    Regex::new(&in_ascii(rule)).expect("the rule is valid")
}

/// Finds a place in the first line of `lines` that may be a clue.
pub fn find_hint(lines: &str) -> Option<usize> {
    HINT.find(lines).map(|hint| hint.end() - 1)
}

pub fn clue_of(line: &str) -> Option<Clue> {
    let start = &line[..line.floor_char_boundary(JUDGED_BYTES)];
    let rule = RULE_SET.matches(start.trim_end()).iter().next()?;
    Some(RULES[rule].0)
}

/// Whether a line names a file and a line of the job's own code.
pub fn has_location(line: &str) -> bool {
    LOCATION.is_match(line) && !LIBRARY.is_match(line)
}
