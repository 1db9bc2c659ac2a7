//! `--when-pr` and `--when-review`, with the real `gh` against a mock of GitHub.

mod arming;
mod checks;
mod confined;
pub mod mock;
mod reviews;
pub mod scene;
