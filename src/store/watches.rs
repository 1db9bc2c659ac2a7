//! The records of watches.

use anyhow::Result;
use rusqlite::{Params, params};

use super::{Store, json, to_json, word};
use crate::domain::name::Name;
use crate::domain::watch::{State, Watch, WatchId};

impl Store {
    fn watches_where(&self, filter: &str, params: impl Params) -> Result<Vec<Watch>> {
        let sql = format!("SELECT id, name, state, address, spec, progress FROM watches WHERE {filter}");
        self.select(&sql, params, |row| {
            Ok(Watch {
                id: row.get(0)?,
                name: word(row, 1)?,
                state: word(row, 2)?,
                address: json(row, 3)?,
                spec: json(row, 4)?,
                progress: json(row, 5)?,
            })
        })
    }

    pub fn watches(&self) -> Result<Vec<Watch>> {
        self.watches_where("true ORDER BY name", [])
    }

    /// Those that have not ended.
    pub fn live_watches(&self) -> Result<Vec<Watch>> {
        self.watches_where("state IN ('armed', 'stale')", [])
    }

    pub fn armed_watch(&self, id: WatchId) -> Result<Option<Watch>> {
        Ok(self.watch(id)?.filter(|watch| watch.state == State::Armed))
    }

    /// A discarded store has none, so that followers which still have it open come to an end.
    pub fn watch(&self, id: WatchId) -> Result<Option<Watch>> {
        if self.is_discarded() {
            return Ok(None);
        }
        Ok(self.watches_where("id = ?", [id])?.pop())
    }

    pub fn watch_named(&self, name: &Name) -> Result<Option<Watch>> {
        Ok(self.watches_where("name = ?", [name.as_str()])?.pop())
    }

    pub fn count_armed_conditions(&self, except: &Name) -> Result<usize> {
        self.count(
            "SELECT count(*) FROM watches WHERE state = 'armed' AND kind = 'condition'
             AND id IS NOT (SELECT id FROM watches WHERE name = ?)",
            [except.as_str()],
        )
    }

    /// The others at the seat of this one.
    pub fn count_armed_line_watches(&self, beside: &Watch) -> Result<usize> {
        self.count(
            "SELECT count(*) FROM watches WHERE state = 'armed' AND kind IN ('file', 'command') AND seat = ? AND name <> ?",
            [&beside.address.seat.key(), beside.name.as_str()],
        )
    }

    /// Takes the place of an earlier record of its name, whose log and notices stay.
    pub fn insert_watch(&self, watch: &Watch) -> Result<()> {
        let Watch { id, name, state, address, spec, progress } = watch;
        self.execute("DELETE FROM lines WHERE watch_id IN (SELECT id FROM watches WHERE name = ?)", [name.as_str()])?;
        self.execute(
            "INSERT OR REPLACE INTO watches (id, name, kind, state, seat, progress, address, spec) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, name.as_str(), spec.kind().word(), state.word(), address.seat.key(), to_json(progress)?, to_json(address)?, to_json(spec)?],
        )?;
        Ok(())
    }

    /// Touches no index, so a pending tick writes one page for it.
    pub fn save_progress(&self, watch: &Watch) -> Result<()> {
        self.execute("UPDATE watches SET progress = ? WHERE id = ?", params![to_json(&watch.progress)?, watch.id])?;
        Ok(())
    }

    pub fn save_watch(&self, watch: &Watch) -> Result<()> {
        let Watch { id, state, address, progress, .. } = watch;
        self.execute(
            "UPDATE watches SET state = ?, seat = ?, address = ?, progress = ? WHERE id = ?",
            params![state.word(), address.seat.key(), to_json(address)?, to_json(progress)?, id],
        )?;
        Ok(())
    }

    /// Forgets a watch with its log and its matches. Its unread notices stay.
    pub fn forget(&self, watch: &Watch) -> Result<()> {
        let name = watch.name.as_str();
        self.execute("DELETE FROM watches WHERE id = ?", [watch.id])?;
        self.execute("DELETE FROM lines WHERE watch_id = ?", [watch.id])?;
        self.execute("DELETE FROM log WHERE watch = ?", [name])?;
        self.execute("DELETE FROM notices WHERE watch = ? AND stage IN ('waiting', 'delivered')", [name])?;
        Ok(())
    }

    /// Forgets a seat's oldest ended records beyond `keep`, but none with something unread.
    pub fn prune(&self, seat: &str, keep: usize) -> Result<()> {
        let surplus = self.watches_where(
            "id IN (SELECT id FROM watches WHERE seat = ? AND state NOT IN ('armed', 'stale')
                    ORDER BY progress ->> 'ended_at' DESC LIMIT -1 OFFSET ?)
             AND NOT EXISTS (SELECT 1 FROM notices WHERE watch = name AND stage <> 'delivered')",
            params![seat, keep as i64],
        )?;
        surplus.iter().try_for_each(|watch| self.forget(watch))
    }
}
