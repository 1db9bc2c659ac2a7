//! What each watch did, and why.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::domain::name::Name;
use crate::domain::text::one_line;
use crate::domain::time::Millis;

const MAX_ENTRIES: i64 = 1000;

/// A line of the log, or a run of equal ones.
pub struct LogEntry {
    pub at: Millis,
    pub last_at: Millis,
    pub count: i64,
    pub text: String,
}

impl Store {
    /// A line equal to the one before it only counts up, so pending ticks take no room.
    pub fn log(&self, watch: &Name, at: Millis, text: &str) -> Result<()> {
        let (watch, text) = (watch.as_str(), one_line(text));
        let folded = self.execute(
            "UPDATE log SET last_at = ?2, count = count + 1
             WHERE id = (SELECT max(id) FROM log WHERE watch = ?1) AND text = ?3",
            params![watch, at, text],
        )?;
        if folded == 0 {
            // A notice can outlive its watch's record, and then has no log.
            self.execute(
                "INSERT INTO log (watch, at, last_at, count, text) SELECT name, ?2, ?2, 1, ?3 FROM watches WHERE name = ?1",
                params![watch, at, text],
            )?;
            self.execute(
                "DELETE FROM log WHERE watch = ?1 AND id <= (SELECT id FROM log WHERE watch = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
                params![watch, MAX_ENTRIES],
            )?;
        }
        Ok(())
    }

    pub fn log_of(&self, watch: &Name) -> Result<Vec<LogEntry>> {
        self.select("SELECT at, last_at, count, text FROM log WHERE watch = ? ORDER BY id", [watch.as_str()], |row| {
            Ok(LogEntry { at: row.get(0)?, last_at: row.get(1)?, count: row.get(2)?, text: row.get(3)? })
        })
    }
}
