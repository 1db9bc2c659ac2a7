//! Changes JSON, and keeps the very text of each value that stays.
//!
//! JavaScript writes strings with half a surrogate pair, which Rust cannot hold, and numbers that
//! would come back with other digits.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Result, Value};

type Fields<'a> = IndexMap<String, &'a RawValue>;

#[derive(Serialize)]
#[serde(untagged)]
enum Part<'a> {
    Kept(&'a RawValue),
    New(&'a Value),
    Object(IndexMap<&'a str, Part<'a>>),
    Array(Vec<Part<'a>>),
}

/// A string or a number that cannot be held is read as its own text.
pub fn read(text: &RawValue) -> Result<Value> {
    if let Ok(value) = serde_json::from_str(text.get()) {
        return Ok(value);
    }
    if text.get().starts_with('{') {
        let fields: Fields = serde_json::from_str(text.get())?;
        return fields
            .into_iter()
            .map(|(key, field)| Ok((key, read(field)?)))
            .collect();
    }
    match serde_json::from_str::<Vec<&RawValue>>(text.get()) {
        Ok(items) => items.into_iter().map(read).collect(),
        Err(_) => Ok(text.get().into()),
    }
}

pub fn write(before: &RawValue, after: &Value) -> Result<String> {
    serde_json::to_string_pretty(&part_for(Some(before), after)?)
}

fn part_for<'a>(before: Option<&'a RawValue>, after: &'a Value) -> Result<Part<'a>> {
    let Some(before) = before else {
        return Ok(Part::New(after));
    };
    match after {
        _ if read(before)? == *after => Ok(Part::Kept(before)),
        Value::Object(fields) => {
            let old: Fields = serde_json::from_str(before.get()).unwrap_or_default();
            let mut parts = IndexMap::new();
            for (key, field) in fields {
                parts.insert(key.as_str(), part_for(old.get(key).copied(), field)?);
            }
            Ok(Part::Object(parts))
        }
        Value::Array(items) => {
            let old: Vec<&RawValue> = serde_json::from_str(before.get()).unwrap_or_default();
            let values = old.iter().copied().map(read).collect::<Result<Vec<_>>>()?;
            let mut parts = Vec::new();
            for (place, item) in items.iter().enumerate() {
                let place = values
                    .iter()
                    .position(|value| value == item)
                    .unwrap_or(place);
                parts.push(part_for(old.get(place).copied(), item)?);
            }
            Ok(Part::Array(parts))
        }
        _ => Ok(Part::New(after)),
    }
}
