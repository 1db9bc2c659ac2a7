//! What may be typed at a program that reads lines, when nothing else is known of it.

use super::content::Class;
use crate::domain::name::Name;

const SHELL_CHARACTERS: &str = ";&|<>()$`\\\"'*?[]{}~!#";

/// The text with a blank for each character that a shell acts on.
pub fn defuse(text: &str) -> String {
    text.replace(|c: char| SHELL_CHARACTERS.contains(c), " ")
}

/// Whether a screen shows that its program has asked nothing: it is empty, or ends with a notice
/// that was typed earlier. Wrapped rows must have been joined.
pub fn asks_nothing(screen: &str) -> bool {
    match screen.trim_end().lines().next_back() {
        Some(last_line) => is_typed_notice(last_line),
        None => true,
    }
}

/// A question that only repeats a notice has characters that `defuse` would have removed.
fn is_typed_notice(line: &str) -> bool {
    let is_ours = |word: &str| is_heading(word) || is_class(word) || defuse(word) == word;
    let mut words = line.split(' ');
    words.next().is_some_and(is_heading) && words.all(is_ours)
}

fn is_heading(word: &str) -> bool {
    between(word, "[watch:", "]").is_some_and(|name| name.parse::<Name>().is_ok())
}

fn is_class(word: &str) -> bool {
    between(word, "[", "]").is_some_and(|class| class.parse::<Class>().is_ok())
}

fn between<'a>(word: &'a str, start: &str, end: &str) -> Option<&'a str> {
    word.strip_prefix(start)?.strip_suffix(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_screen_or_an_earlier_notice_asks_nothing() {
        for screen in [
            "",
            "\n\n",
            "hello\n[watch:a] go on [watch:b] [digest] done  \n\n",
        ] {
            assert!(asks_nothing(screen), "{screen:?}");
        }
        for screen in [
            "Delete all\n",
            "[watch:a] m\nSure\n",
            "[watch:a] m: delete it? [y/N]\n",
            "got [watch:a] m\n",
        ] {
            assert!(!asks_nothing(screen), "{screen:?}");
        }
    }
}
