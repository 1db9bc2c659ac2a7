//! Makes foreign text safe to print and to paste.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Terminal escape sequences. None spans a line end, so a cut-off one swallows no later line.
pub static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\r\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?").expect("a valid pattern")
});

pub fn without_escapes(text: &str) -> Cow<'_, str> {
    match memchr::memchr(0x1b, text.as_bytes()) {
        Some(_) => ESCAPES.replace_all(text, ""),
        None => Cow::Borrowed(text),
    }
}

/// Characters that drive a terminal, reorder text, or hide it from a person but not from a model.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        || matches!(c, '\u{e0000}'..='\u{e007f}')
}

/// The text with its line feeds and tabs, and nothing else that a terminal acts on.
pub fn printable(text: &str) -> String {
    let text = without_escapes(text).replace("\r\n", "\n");
    let ends_line = |c| matches!(c, '\r' | '\u{2028}' | '\u{2029}');
    text.chars()
        .map(|c| if ends_line(c) { '\n' } else { c })
        .filter(|&c| matches!(c, '\n' | '\t') || !is_hidden(c))
        .collect()
}

pub fn one_line(text: &str) -> String {
    printable(text).trim_matches('\n').replace(['\n', '\t'], " ")
}

pub fn first_chars(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// At most `count` characters from the start, the last of them `…` if any were cut.
pub fn clip(text: &str, count: usize) -> String {
    if first_chars(text, count).len() == text.len() {
        return text.into();
    }
    format!("{}…", first_chars(text, count - 1))
}

/// At most `count` characters from the end, the first of them `…` if any were cut.
pub fn clip_start(text: &str, count: usize) -> String {
    match text.char_indices().nth_back(count) {
        Some((at, _)) => text[at..].chars().skip(2).fold("…".into(), |mut kept: String, c| {
            kept.push(c);
            kept
        }),
        None => text.into(),
    }
}

/// One line of watched text as a quotation that an agent's prompt will not act on.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in one_line(text).chars() {
        // Claude Code attaches the file after an `@` that starts a word; `\@` is plain text.
        let starts_word = !quoted.ends_with(|before: char| before.is_ascii_alphanumeric());
        if c == '"' || (c == '@' && starts_word) {
            quoted.push('\\');
        }
        // It also takes a pasted `/a.png /b` for dropped files, and attaches the picture.
        if c == ' ' && ends_with_picture(&quoted) {
            quoted.push(',');
        }
        quoted.push(c);
    }
    quoted + "\""
}

fn ends_with_picture(text: &str) -> bool {
    let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// `1 match`, `2 matches`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escape_sequences_go_and_their_text_stays() {
        assert_eq!(one_line("\x1b[1;31mred\x1b[0m \x1b]0;title\x07ok\x1b[201~\r\nnext\n"), "red ok next");
        assert_eq!(printable("\x1b]0;never ended\nkept\u{9b}\u{202e}"), "\nkept");
    }

    #[test]
    fn a_quotation_mentions_no_file() {
        assert_eq!(quote("@a \"b\"\t@/etc/passwd me@host"), r#""\@a \"b\" \@/etc/passwd me@host""#);
        assert_eq!(quote("saw /home/a.PNG /x"), r#""saw /home/a.PNG, /x""#);
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!([clip("äöü", 3), clip("äöüß", 3)], ["äöü", "äö…"]);
        assert_eq!([clip_start("äöü", 3), clip_start("äöüß", 3)], ["äöü", "…üß"]);
    }

    proptest! {
        #![proptest_config(crate::domain::seeded(500))]

        #[test]
        fn no_text_can_act_once_quoted(text in "(\\PC|[\\x00-\\x1f\\x7f-\\x9f]|\\x1b\\[201~| @|\u{feff}@){0,40}") {
            let quoted = quote(&text);
            prop_assert!(!quoted.contains(char::is_control));
            prop_assert!(!quoted.split(char::is_whitespace).any(|word| word.starts_with('@')));
        }
    }
}
