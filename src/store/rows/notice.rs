//! The columns `content` and `transit` of notices.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::address::ProcessRow;
use super::columns::word;
use crate::domain::notice::Delivery;
use crate::domain::notice::content::{Class, Content};
use crate::domain::time::WallTime;

#[derive(Serialize, Deserialize)]
pub struct ContentRow {
    #[serde(with = "word")]
    class: Class,
    text: String,
    output: Vec<String>,
    matches: u64,
}

impl From<Content> for ContentRow {
    fn from(content: Content) -> Self {
        Self {
            class: content.class,
            text: content.text,
            output: content.output,
            matches: content.matches,
        }
    }
}

impl From<ContentRow> for Content {
    fn from(row: ContentRow) -> Self {
        Self {
            class: row.class,
            text: row.text,
            output: row.output,
            matches: row.matches,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeliveryRow {
    since: i64,
    attempts: u32,
    reason: Option<String>,
    owner: Option<ProcessRow>,
    claimed_at: Option<i64>,
    retracted: bool,
    received: bool,
    saw_agent: bool,
    unseen_until: i64,
    owed: bool,
    listed: bool,
    age: Option<u64>,
    ended_as: Option<String>,
    dropped: u64,
}

impl From<Delivery> for DeliveryRow {
    fn from(delivery: Delivery) -> Self {
        Self {
            since: delivery.posted_at.as_millis(),
            attempts: delivery.failed_attempts,
            reason: delivery.reason,
            owner: delivery.claimed_by.map(Into::into),
            claimed_at: delivery.claimed_at.map(WallTime::as_millis),
            retracted: delivery.retracted,
            received: delivery.received,
            saw_agent: delivery.saw_agent,
            unseen_until: delivery.turn_shows_at.as_millis(),
            owed: delivery.owed,
            listed: delivery.listed,
            age: delivery.age.map(|age| age.as_millis() as u64),
            ended_as: delivery.ended_as.map(|state| state.to_string()),
            dropped: delivery.dropped,
        }
    }
}

impl From<DeliveryRow> for Delivery {
    fn from(row: DeliveryRow) -> Self {
        Self {
            posted_at: WallTime::from_millis(row.since),
            failed_attempts: row.attempts,
            reason: row.reason,
            claimed_by: row.owner.map(Into::into),
            claimed_at: row.claimed_at.map(WallTime::from_millis),
            retracted: row.retracted,
            received: row.received,
            saw_agent: row.saw_agent,
            turn_shows_at: WallTime::from_millis(row.unseen_until),
            owed: row.owed,
            listed: row.listed,
            age: row.age.map(Duration::from_millis),
            ended_as: row.ended_as.and_then(|word| word.parse().ok()),
            dropped: row.dropped,
        }
    }
}
