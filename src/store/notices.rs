//! The outbox.

use anyhow::Result;
use rusqlite::{Params, params};

use super::{Store, json, to_json, word};
use crate::domain::name::Name;
use crate::domain::notice::{Notice, Stage};

/// How many delivered notices of one watch are kept, to be matched with a receipt.
const KEPT_DELIVERED: i64 = 8;

impl Store {
    fn notices_where(&self, filter: &str, params: impl Params) -> Result<Vec<Notice>> {
        let sql = format!(
            "SELECT id, watch_id, watch, stage, address, content, transit FROM notices WHERE {filter} ORDER BY id"
        );
        self.select(&sql, params, |row| {
            Ok(Notice {
                id: row.get(0)?,
                watch_id: row.get(1)?,
                watch: word(row, 2)?,
                stage: word(row, 3)?,
                address: json(row, 4)?,
                content: json(row, 5)?,
                transit: json(row, 6)?,
            })
        })
    }

    pub fn notice(&self, id: i64) -> Result<Option<Notice>> {
        Ok(self.notices_where("id = ?", [id])?.pop())
    }

    pub fn notices_of(&self, watch: &Name) -> Result<Vec<Notice>> {
        self.notices_where("watch = ?", [watch.as_str()])
    }

    /// Those that are unread or being handed over.
    pub fn open_notices(&self) -> Result<Vec<Notice>> {
        self.notices_where("stage IN ('waiting', 'pending', 'dispatching', 'left', 'unknown')", [])
    }

    pub fn notices_at(&self, stage: Stage, seat: &str) -> Result<Vec<Notice>> {
        self.notices_where("stage = ? AND seat = ?", [stage.word(), seat])
    }

    /// Inserts a notice whose id is 0, and otherwise updates it.
    pub fn save_notice(&self, notice: &Notice) -> Result<()> {
        let Notice { id, watch_id, watch, stage, address, content, transit } = notice;
        self.execute(
            "INSERT OR REPLACE INTO notices (id, watch_id, watch, stage, seat, transit, address, content)
             VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)",
            params![
                id,
                watch_id,
                watch.as_str(),
                stage.word(),
                address.seat.key(),
                to_json(transit)?,
                to_json(address)?,
                to_json(content)?
            ],
        )?;
        if matches!(stage, Stage::Delivered | Stage::Retracted) {
            self.execute(
                "DELETE FROM notices WHERE watch = ?1 AND (stage = 'retracted' OR id IN (
                     SELECT id FROM notices WHERE watch = ?1 AND stage = 'delivered' ORDER BY id DESC
                     LIMIT -1 OFFSET (SELECT count(*) * ?2 FROM watches WHERE name = ?1)))",
                params![watch.as_str(), KEPT_DELIVERED],
            )?;
        }
        Ok(())
    }
}
