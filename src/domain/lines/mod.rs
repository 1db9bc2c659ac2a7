//! Line watches: bytes become lines in `framer`, are searched in `matcher`, and gather in `batch`.

pub mod batch;
pub mod budget;
pub mod collector;
pub mod framer;
pub mod matcher;
pub mod passage;
pub mod pattern;
pub mod shapes;
pub mod source;
