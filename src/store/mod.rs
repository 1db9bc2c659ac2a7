//! The SQLite store, which is the truth about every watch and notice.

mod lines;
mod log;
mod notices;
mod watches;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::ffi::SQLITE_IOERR_SHORT_READ;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use lines::{Line, Shelf};
pub use log::LogEntry;

/// Step N takes a store from format N to N + 1.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// A process that opens the store alone reads the whole log first, so it is kept short.
const MAX_WAL_BYTES: u64 = 256 * 1024;
const DAMAGED: &str = "is damaged, and was left as it is; to start afresh, move it away";

pub struct Store {
    db: Connection,
    /// Its path, and the inode that was opened there; none for a store in the making or in memory.
    file: Option<(PathBuf, u64)>,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Store {
    /// Makes a new store, which appears whole or not at all. The caller keeps other makers out.
    pub fn create(path: &Path) -> Result<()> {
        let draft = beside(path, ".new");
        // The log of a store that was moved away must not be replayed into this one.
        for leftover in [&draft, &beside(path, ".new-wal"), &beside(path, "-wal"), &beside(path, "-shm")] {
            let _ = fs::remove_file(leftover);
        }
        let store = Self { db: Connection::open(&draft)?, file: None };
        store.db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL")?;
        store.migrate()?;
        store.db.execute_batch("PRAGMA journal_mode = WAL")?;
        drop(store);
        fs::File::open(&draft)?.sync_all()?;
        Ok(fs::rename(draft, path)?)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let (shown, metadata) = (path.display(), fs::metadata(path)?);
        // SQLite would take an empty file for a new store, and delete its log.
        if metadata.len() == 0 {
            bail!("the store {shown} {DAMAGED}");
        }
        let db =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        // Otherwise every tick, being the last to close, would checkpoint and sync.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let store = Self { db, file: Some((path.into(), metadata.ino())) };
        match store.format().with_context(|| format!("cannot read the store {shown}"))? {
            0 => bail!("the store {shown} {DAMAGED}"),
            format if format > MIGRATIONS.len() => {
                bail!("the store {shown} has format {format}, which is newer than this agent-watch; upgrade it")
            }
            format if format < MIGRATIONS.len() => store.migrate()?,
            _ => {}
        }
        store.db.execute_batch("PRAGMA synchronous = NORMAL")?;
        Ok(store)
    }

    /// Stands in where there is no store yet, so that looking creates nothing.
    pub fn empty() -> Result<Self> {
        let store = Self { db: Connection::open_in_memory()?, file: None };
        store.migrate()?;
        Ok(store)
    }

    pub fn is_stand_in(&self) -> bool {
        self.file.is_none()
    }

    /// Whether it was deleted or moved away since it was opened.
    fn is_discarded(&self) -> bool {
        self.file.as_ref().is_some_and(|(path, inode)| !fs::metadata(path).is_ok_and(|now| now.ino() == *inode))
    }

    fn format(&self) -> rusqlite::Result<usize> {
        self.db.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0)).map(|format| format as usize)
    }

    fn migrate(&self) -> Result<()> {
        self.write(|| {
            for step in MIGRATIONS.iter().skip(self.format()?) {
                self.db.execute_batch(step)?;
            }
            Ok(self.db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
        })
    }

    /// Runs `change` as one transaction, which no other writer overlaps.
    pub fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let result = change()?;
        transaction.commit()?;
        let wal = self.file.as_ref().and_then(|(path, _)| fs::metadata(beside(path, "-wal")).ok());
        if wal.is_some_and(|wal| wal.len() > MAX_WAL_BYTES) {
            self.db.busy_timeout(Duration::ZERO)?;
            // If a reader is in the way or the disk is full, a later writer does it.
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            self.db.busy_timeout(BUSY_TIMEOUT)?;
        }
        Ok(result)
    }

    /// Like `write`, and on disk when it returns: a claim that a power cut undid would be sent twice.
    pub fn write_durably<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.execute_batch("PRAGMA synchronous = FULL")?;
        let result = self.write(change);
        self.db.execute_batch("PRAGMA synchronous = NORMAL")?;
        result
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, |row| row.get::<_, u32>(0))? as usize)
    }
}

/// What to do about an error, if it came from the store.
pub fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    let error = error.downcast_ref::<rusqlite::Error>()?;
    let is_cut_short = error.sqlite_extended_error_code() == Some(SQLITE_IOERR_SHORT_READ);
    match error.sqlite_error_code() {
        _ if is_cut_short => Some(DAMAGED),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => Some(DAMAGED),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            Some("cannot be written; check that its disk has room")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Some("cannot be written; check its permissions"),
        Some(_) => None,
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn parsed<T, E: ToString>(row: &Row, column: usize, parse: impl FnOnce(&str) -> Result<T, E>) -> rusqlite::Result<T> {
    let unreadable = |error: E| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.to_string().into());
    parse(row.get_ref(column)?.as_str()?).map_err(unreadable)
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    parsed(row, column, |text| serde_json::from_str(text))
}

fn word<T: FromStr<Err: ToString>>(row: &Row, column: usize) -> rusqlite::Result<T> {
    parsed(row, column, str::parse)
}
