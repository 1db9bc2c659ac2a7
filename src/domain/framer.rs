//! Turns a source's bytes, however they were cut, into blocks of whole, clean lines.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::text::without_escapes;

/// How much is read and searched at once: it stays in the processor's cache between passes.
pub const BLOCK_BYTES: usize = 128 * 1024;
const BOMS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

pub struct Framer {
    encoding: &'static Encoding,
    /// Until the first bytes have shown whether they are a byte-order mark.
    at_start: bool,
    /// The first bytes of a mark, or half of a UTF-16 unit.
    held_back: Vec<u8>,
    /// The start of the unfinished line, without NULs, up to `max_line_bytes`.
    line: Vec<u8>,
    max_line_bytes: usize,
    /// The true length of the unfinished line.
    line_bytes: u64,
    after_cr: bool,
}

impl Framer {
    pub fn new(encoding: Option<&'static Encoding>, match_chars: usize) -> Self {
        Self {
            encoding: encoding.unwrap_or(UTF_8),
            at_start: true,
            held_back: Vec::new(),
            line: Vec::new(),
            // Room for four-byte characters, and as much again for colour codes. A line within
            // one block is never longer, so it does not matter where the input was cut.
            max_line_bytes: BLOCK_BYTES.max(match_chars * 8),
            line_bytes: 0,
            after_cr: false,
        }
    }

    /// Prepares to go on in the middle of a file that begins with `head`.
    pub fn skip_start(&mut self, head: &[u8], after_cr: bool) {
        self.encoding = Encoding::for_bom(head).map_or(self.encoding, |(marked, _)| marked);
        (self.at_start, self.after_cr) = (false, after_cr);
    }

    /// How many of the bytes fed have not been passed on yet.
    pub fn unfinished(&self) -> u64 {
        self.line_bytes + self.held_back.len() as u64
    }

    pub fn after_cr(&self) -> bool {
        self.after_cr
    }

    pub fn unit_bytes(&self) -> usize {
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE { 2 } else { 1 }
    }

    /// Passes on the lines that `bytes` finishes, each ending in a line feed.
    pub fn feed(&mut self, bytes: &[u8], lines: &mut impl FnMut(&str)) {
        let joined;
        let mut bytes = if self.held_back.is_empty() {
            bytes
        } else {
            joined = [&std::mem::take(&mut self.held_back), bytes].concat();
            &joined
        };
        if self.at_start {
            if BOMS.iter().any(|bom| bom.len() > bytes.len() && bom.starts_with(bytes)) {
                self.held_back = bytes.into();
                return;
            }
            self.skip_start(bytes, false);
            bytes = &bytes[Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..];
        }
        let (units, rest) = bytes.split_at(bytes.len() - bytes.len() % self.unit_bytes());
        self.held_back = rest.into();
        for block in units.chunks(BLOCK_BYTES) {
            self.feed_block(block, lines);
        }
    }

    /// Passes on the unfinished last line.
    pub fn finish(&mut self, lines: &mut impl FnMut(&str)) {
        if !self.line.is_empty() {
            self.end_line("\n", lines);
        }
        self.line_bytes = 0;
        self.held_back.clear();
    }

    fn feed_block(&mut self, block: &[u8], lines: &mut impl FnMut(&str)) {
        let Some((first, last)) = self.line_ends(block) else {
            return self.extend_line(block);
        };
        let unit = self.unit_bytes();
        self.extend_line(&block[..first]);
        self.end_line(&self.decode(&block[first..first + unit]), lines);
        self.pass_on(self.decode(&block[first + unit..last + unit]), lines);
        self.extend_line(&block[last + unit..]);
    }

    /// Where the first and the last CR or LF of a block start.
    fn line_ends(&self, block: &[u8]) -> Option<(usize, usize)> {
        let (unit, low_byte) = (self.unit_bytes(), usize::from(self.encoding == UTF_16BE));
        let mut ends = memchr::memchr2_iter(b'\n', b'\r', block)
            .filter(|&at| unit == 1 || (at % 2 == low_byte && block[at ^ 1] == 0))
            .map(|at| at - low_byte);
        let first = ends.next()?;
        Some((first, ends.next_back().unwrap_or(first)))
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line_bytes += bytes.len() as u64;
        let unit = self.unit_bytes();
        // NULs take no room: a truncated log whose writer kept its offset starts with a run of them.
        let text = bytes.chunks_exact(unit).filter(|unit| unit.iter().any(|&byte| byte != 0));
        self.line.extend(text.flatten().take(self.max_line_bytes - self.line.len()));
    }

    fn end_line(&mut self, line_end: &str, lines: &mut impl FnMut(&str)) {
        let text = self.decode(&self.line).into_owned() + line_end;
        self.line.clear();
        self.line_bytes = 0;
        self.pass_on(text.into(), lines);
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }

    fn pass_on(&mut self, mut text: Cow<str>, lines: &mut impl FnMut(&str)) {
        if text.is_empty() {
            return;
        }
        let follows_cr = std::mem::replace(&mut self.after_cr, text.ends_with('\r'));
        if memchr::memchr3(0, 0x1b, b'\r', text.as_bytes()).is_some() {
            text = clean(&text, follows_cr).into();
            return lines(&text);
        }
        lines(text.strip_prefix('\n').filter(|_| follows_cr).unwrap_or(&text));
    }
}

/// Removes NULs and colour codes, and makes every line end a line feed.
fn clean(text: &str, follows_cr: bool) -> String {
    let without_nuls = if text.contains('\0') { text.replace('\0', "").into() } else { Cow::from(text) };
    let plain = without_escapes(&without_nuls);
    let mut cleaned = String::with_capacity(plain.len());
    for (index, part) in plain.split('\r').enumerate() {
        if index > 0 {
            cleaned.push('\n');
        }
        cleaned.push_str(part.strip_prefix('\n').filter(|_| index > 0 || follows_cr).unwrap_or(part));
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(pieces: &[&[u8]]) -> String {
        let (mut framer, mut text) = (Framer::new(None, 1024), String::new());
        pieces.iter().for_each(|piece| framer.feed(piece, &mut |lines| text.push_str(lines)));
        text
    }

    #[test]
    fn a_cr_ends_its_line_at_once_and_a_later_lf_adds_none() {
        assert_eq!(framed(&[b"10%\rdone\r"]), "10%\ndone\n");
        assert_eq!(framed(&[b"a\r", b"\nb\n"]), "a\nb\n");
    }

    #[test]
    fn a_run_of_nuls_does_not_use_up_the_line() {
        assert_eq!(framed(&[&vec![0; 3 * BLOCK_BYTES], b"ERROR\n"]), "ERROR\n");
    }

    #[test]
    fn an_endless_line_keeps_only_its_start() {
        let text = framed(&[b"start", &vec![b'x'; 9 * BLOCK_BYTES], b"\nnext\n"]);
        assert!(text.starts_with("startx") && text.ends_with("x\nnext\n"));
        assert_eq!(text.len(), BLOCK_BYTES + "\nnext\n".len());
    }
}
