//! Removes terminal escape sequences from text.

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use vte::{Params, Parser, Perform};

const ESCAPE: u8 = 0x1b;

/// The text without its escape sequences. A move of the cursor between two words becomes a blank.
///
/// Each line is parsed by itself, so a sequence that was cut off swallows no later line.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if memchr(ESCAPE, text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    let mut plain = PlainText {
        text: String::with_capacity(text.len()),
        has_moved: false,
    };
    let mut rest = text;
    while let Some(start) = memchr(ESCAPE, rest.as_bytes()) {
        plain.text.push_str(&rest[..start]);
        plain.has_moved = false;
        rest = &rest[start..];
        let line_end = memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        Parser::new().advance(&mut plain, &rest.as_bytes()[..line_end]);
        rest = &rest[line_end..];
    }
    plain.text.push_str(rest);
    Cow::Owned(plain.text)
}

/// Cleans output that may be cut anywhere. A line that a CR ends gets a line feed in its place.
#[derive(Default)]
pub struct PlainStream {
    /// There is a parser from a line's first escape to its end.
    parser: Option<Parser>,
    has_text_in_line: bool,
    /// A CR has just ended a line, so a line feed ends no further one.
    after_cr: bool,
}

impl PlainStream {
    pub fn clean(&mut self, mut rest: &[u8]) -> Vec<u8> {
        let mut plain = Vec::with_capacity(rest.len());
        while !rest.is_empty() {
            if std::mem::take(&mut self.after_cr) && rest[0] == b'\n' {
                rest = &rest[1..];
                continue;
            }
            let stop = match self.parser {
                Some(_) => memchr2(b'\n', b'\r', rest),
                None => memchr2(ESCAPE, b'\r', rest),
            };
            let (text, after) = rest.split_at(stop.unwrap_or(rest.len()));
            self.add_text(text, &mut plain);
            rest = after;
            match rest.first() {
                Some(&ESCAPE) => self.parser = Some(Parser::new()),
                Some(b'\r') => {
                    self.end_line_at_cr(&mut plain);
                    rest = &rest[1..];
                }
                Some(_) => self.parser = None,
                None => {}
            }
        }
        plain
    }

    fn add_text(&mut self, text: &[u8], plain: &mut Vec<u8>) {
        let length_before = plain.len();
        if let Some(parser) = &mut self.parser {
            let mut parsed = PlainText::default();
            parser.advance(&mut parsed, text);
            plain.extend_from_slice(parsed.text.as_bytes());
        } else {
            plain.extend_from_slice(text);
        }
        if plain.len() > length_before {
            self.has_text_in_line = !plain.ends_with(b"\n");
        }
    }

    fn end_line_at_cr(&mut self, plain: &mut Vec<u8>) {
        self.parser = None;
        self.after_cr = std::mem::take(&mut self.has_text_in_line);
        if self.after_cr {
            plain.push(b'\n');
        }
    }
}

/// Collects all that the parser finds outside escape sequences.
#[derive(Default)]
struct PlainText {
    text: String,
    /// The cursor has moved since the last character.
    has_moved: bool,
}

impl Perform for PlainText {
    fn print(&mut self, c: char) {
        // A move at the start of a line adds nothing, so that `^` still finds the first word.
        if self.has_moved
            && !c.is_whitespace()
            && self.text.ends_with(|last: char| !last.is_whitespace())
        {
            self.text.push(' ');
        }
        self.has_moved = false;
        self.text.push(c);
    }

    fn execute(&mut self, control: u8) {
        self.text.push(char::from(control));
    }

    fn csi_dispatch(&mut self, _: &Params, intermediates: &[u8], _: bool, action: char) {
        // These move forward, up, down, by tabs, or to a given place.
        if intermediates.is_empty() && "CaABEFeIGH`df".contains(action) {
            self.has_moved = true;
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, action: u8) {
        // These move by one row.
        if intermediates.is_empty() && b"DEM".contains(&action) {
            self.has_moved = true;
        }
    }
}

#[test]
fn a_move_of_the_cursor_is_a_blank_only_between_words() {
    for (text, plain) in [
        ("build\x1b[1Cfailed", "build failed"),
        ("build\x1b[20G\x1b[31mfailed", "build failed"),
        ("build \x1b[Cfailed\x1b[C\n", "build failed\n"),
        ("a\x1b[H\n\x1b[2K\x1b[1Gb\x1b[0mc", "a\nbc"),
    ] {
        assert_eq!(without_escapes(text), plain);
    }
}

#[test]
fn a_stream_is_cleaned_alike_wherever_it_is_cut() {
    let bytes =
        "\x1b[1;31mréd\x1b[0m\r\n\r\n1%\r2%\r\x1b[K\x1b]0;title\x07é\n\x1b[3\nend".as_bytes();
    for size in 1..=bytes.len() {
        let mut stream = PlainStream::default();
        let plain: Vec<u8> = bytes
            .chunks(size)
            .flat_map(|chunk| stream.clean(chunk))
            .collect();
        assert_eq!(
            String::from_utf8_lossy(&plain),
            "réd\n\n1%\n2%\né\n\nend",
            "{size}"
        );
    }
}
