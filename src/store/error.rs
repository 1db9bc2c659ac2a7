//! What can go wrong with the store, each with its remedy.

use std::path::PathBuf;

use rusqlite::ErrorCode;
use rusqlite::ffi::SQLITE_IOERR_SHORT_READ;

const DAMAGED: &str = "is damaged, and was left as it is; to start afresh, move it away";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store {} {DAMAGED}", .0.display())]
    Damaged(PathBuf),
    #[error(
        "the store {} has format {format}, which is newer than this agent-watch; upgrade it",
        path.display()
    )]
    Newer { path: PathBuf, format: usize },
    #[error("{cause}. The store {} {}", path.display(), remedy(cause))]
    Sqlite {
        path: PathBuf,
        cause: rusqlite::Error,
    },
    #[error("cannot use the store {}: {cause}", path.display())]
    File {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("the store {} is locked by {holder}", path.display())]
    Locked { path: PathBuf, holder: String },
    #[error(transparent)]
    Unreadable(#[from] UnreadableRow),
    #[error("cannot store the watch: {0}")]
    Unwritable(#[from] serde_json::Error),
}

/// One row that cannot be decoded. The rows beside it still can.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "a record of {watch} cannot be read: {cause}; \
     `agent-watch stop {watch}` drops such a watch, and `agent-watch clear` such a notice"
)]
pub struct UnreadableRow {
    pub id: i64,
    /// The name of the watch that the row belongs to.
    pub watch: String,
    pub cause: String,
}

fn remedy(error: &rusqlite::Error) -> &'static str {
    if error.sqlite_extended_error_code() == Some(SQLITE_IOERR_SHORT_READ) {
        return DAMAGED;
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => DAMAGED,
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "cannot be written; check that its disk has room"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => {
            "cannot be written; check its permissions"
        }
        Some(_) => "cannot be used now",
    }
}

impl Error {
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Sqlite { cause, .. } if matches!(cause.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)))
    }
}
