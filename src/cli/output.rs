//! Printing. Nothing that goes through here can drive the reader's terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use chrono::{DateTime, Local, SecondsFormat, Utc};
use comfy_table::{Table, presets};
use serde::Serialize;

use crate::domain::text::printable;
use crate::domain::time::Millis;

/// Fails on a closed pipe too, for a caller that must know whether the text was taken.
pub fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

pub fn unless_closed_pipe(written: Result<()>) -> Result<()> {
    let is_closed = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    written.or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) })
}

pub fn print(text: &str) -> Result<()> {
    unless_closed_pipe(write(text).map_err(Into::into))
}

pub fn text(lines: impl IntoIterator<Item: Display>) -> String {
    lines.into_iter().map(|line| printable(&line.to_string()) + "\n").collect()
}

pub fn lines(lines: impl IntoIterator<Item: Display>) -> Result<()> {
    print(&text(lines))
}

pub fn line(line: impl Display) -> Result<()> {
    lines([line])
}

/// JSON escapes the C0 controls itself, but not those that follow them.
pub fn json_text(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("views have only string keys");
    let is_control = |c: char| matches!(c, '\u{7f}'..='\u{9f}');
    let escape = |c: char| if is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    (if json.contains(is_control) { json.chars().map(escape).collect() } else { json }) + "\n"
}

pub fn json(value: &impl Serialize) -> Result<()> {
    print(&json_text(value))
}

pub fn table<const N: usize>(header: Option<[&str; N]>, rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if let Some(header) = header {
        table.set_header(header);
    }
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    print(&(table.trim_fmt() + "\n"))
}

pub fn complain(text: &str) {
    let _ = writeln!(io::stderr(), "agent-watch: {text}");
}

pub fn warn(text: impl Display) {
    complain(&format!("warning: {}", printable(&text.to_string())));
}

fn instant(at: Millis) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(at).unwrap_or_default()
}

pub fn rfc3339(at: Millis) -> String {
    instant(at).to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub fn local_time(at: Millis) -> String {
    instant(at).with_timezone(&Local).format("%F %T").to_string()
}
