//! The lines that a line watch keeps.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::domain::harvest::LastLines;
use crate::domain::time::Millis;
use crate::domain::watch::WatchId;
use crate::domain::word_enum;

word_enum!(Shelf { Matches = "matches", Raw = "raw" });

pub struct Line {
    pub at: Millis,
    pub text: String,
}

impl Store {
    /// Adds the lines, and drops the oldest beyond their limit.
    pub fn shelve(&self, watch: WatchId, shelf: Shelf, at: Millis, lines: &LastLines) -> Result<()> {
        for text in lines.iter() {
            self.execute(
                "INSERT INTO lines (watch_id, shelf, at, text) VALUES (?, ?, ?, ?)",
                params![watch, shelf.word(), at, text],
            )?;
        }
        self.execute(
            "DELETE FROM lines WHERE watch_id = ?1 AND shelf = ?2 AND id <= (
                 SELECT id FROM lines WHERE watch_id = ?1 AND shelf = ?2 ORDER BY id DESC LIMIT 1 OFFSET ?3)",
            params![watch, shelf.word(), lines.limit as i64],
        )?;
        Ok(())
    }

    /// The last `count` lines, oldest first.
    pub fn last_lines(&self, watch: WatchId, shelf: Shelf, count: usize) -> Result<Vec<Line>> {
        let mut lines = self.select(
            "SELECT at, text FROM lines WHERE watch_id = ? AND shelf = ? ORDER BY id DESC LIMIT ?",
            params![watch, shelf.word(), i64::try_from(count).unwrap_or(i64::MAX)],
            |row| Ok(Line { at: row.get(0)?, text: row.get(1)? }),
        )?;
        lines.reverse();
        Ok(lines)
    }
}
