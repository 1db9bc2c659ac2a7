//! A user's pattern, and its compilation for searching many lines at once.

use regex_automata::meta::Regex;
use regex_syntax::ast::ErrorKind;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};
use serde::{Deserialize, Serialize};

use super::text::clip;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    source: String,
    case_sensitive: bool,
}

impl Pattern {
    /// Reads `RE`, `/RE/` or `/RE/i`; the last two say their own case.
    pub fn new(text: &str, case_sensitive: bool) -> Self {
        let literal = |end| text.strip_prefix('/')?.strip_suffix(end).filter(|inner: &&str| !inner.is_empty());
        let (source, case_sensitive) = match (literal("/"), literal("/i")) {
            (Some(inner), _) => (inner, true),
            (_, Some(inner)) => (inner, false),
            _ => (text, case_sensitive),
        };
        Self { source: source.into(), case_sensitive }
    }

    /// A regex that finds in a block of lines just what the pattern finds in each line alone.
    pub fn compile(&self) -> Result<Regex, String> {
        let refuse = |cause: &dyn std::fmt::Display| format!("bad pattern {}: {cause}", clip(&self.to_string(), 100));
        if self.source.is_empty() {
            return Err(refuse(&"it is empty; to match every line, use ^"));
        }
        let mut parser = regex_syntax::ParserBuilder::new().case_insensitive(!self.case_sensitive).build();
        let hir = parser.parse(&self.source).map_err(|error| refuse(&explain(&error)))?;
        let hir =
            within_a_line(hir).ok_or_else(|| refuse(&"matching is per line, so it can never match a line end"))?;
        Regex::builder().build_from_hir(&hir).map_err(|_| refuse(&"it is too large; use smaller repetition counts"))
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "/{}/{}", self.source, if self.case_sensitive { "" } else { "i" })
    }
}

fn explain(error: &regex_syntax::Error) -> String {
    match error {
        regex_syntax::Error::Parse(error) => match error.kind() {
            ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference => {
                "look-around and back-references are not supported; to leave lines out, use --exclude".into()
            }
            kind => format!("{kind}, at character {}", error.span().start.column),
        },
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    }
}

/// Takes the line feed out of every class, and turns text anchors into line anchors.
/// Gives none for a pattern that spells out a line feed.
fn within_a_line(hir: Hir) -> Option<Hir> {
    let each = |parts: Vec<Hir>| parts.into_iter().map(within_a_line).collect::<Option<_>>();
    Some(match hir.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(literal) if literal.0.contains(&b'\n') => return None,
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(Class::Unicode(mut class)) => {
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(Class::Bytes(mut class)) => {
            class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Look(Look::Start) => Hir::look(Look::StartLF),
        HirKind::Look(Look::End) => Hir::look(Look::EndLF),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(within_a_line((*repetition.sub).clone())?)),
        HirKind::Capture(capture) => within_a_line(*capture.sub)?,
        HirKind::Concat(parts) => Hir::concat(each(parts)?),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_say_their_own_case_and_print_as_they_are_read() {
        for (text, printed) in
            [("a", "/a/i"), ("/a/", "/a/"), ("/a/i", "/a/i"), ("/var/log", "//var/log/i"), ("/", "///i")]
        {
            let pattern = Pattern::new(text, false);
            assert_eq!(pattern.to_string(), printed);
            assert_eq!(Pattern::new(printed, true), pattern);
        }
    }

    #[test]
    fn refusals_name_the_cause() {
        let cases = [
            ("a(?!b)", "--exclude"),
            (r"(a)\1", "--exclude"),
            ("(a", "unclosed group"),
            ("", "empty"),
            (r"a\nb", "per line"),
            (r"(\w{999}){999}", "too large"),
        ];
        for (text, cause) in cases {
            let error = Pattern::new(text, false).compile().unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
