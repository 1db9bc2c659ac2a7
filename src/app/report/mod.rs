//! What watches are doing and have done, and what needs a person.

pub mod attention;
pub mod history;
pub mod list;
pub mod seats;
pub mod status;
pub mod timeline;
