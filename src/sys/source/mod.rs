//! Where a line watch's text comes from.

mod command;
mod file;
mod generation;
mod rotation;
mod scout;

pub use command::CommandSource;
pub use file::FileSource;
pub use scout::Scout;

use encoding_rs::Encoding;

use crate::domain::framer::Framer;
use crate::domain::watch::Lines;

/// Receives blocks of whole lines.
pub type Sink<'a> = &'a mut dyn FnMut(&str);

fn framer(lines: &Lines) -> Framer {
    let encoding = lines.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
    Framer::new(encoding, lines.limits.match_chars)
}
