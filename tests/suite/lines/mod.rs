//! Watches on the lines of a log or a command.

mod matching;
mod quoting;
mod rotation;
mod terminal;
