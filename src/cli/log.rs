use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::output::{self, local_time, rfc3339};
use crate::app::Context;
use crate::domain::name::Name;
use crate::store::LogEntry;

/// Show what a watch did, and why
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch log ci-green")]
pub struct Log {
    /// The watch
    name: Name,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn line(entry: &LogEntry) -> String {
    let run = if entry.count > 1 {
        format!(" ({} times, until {})", entry.count, local_time(entry.last_at))
    } else {
        String::new()
    };
    format!("{} {}{run}", local_time(entry.at), entry.text)
}

impl Log {
    pub fn run(self, ctx: &Context) -> Result<()> {
        let entries = ctx.store.log_of(&ctx.watch_named(&self.name)?.name)?;
        if !self.json {
            return output::lines(entries.iter().map(line));
        }
        let view = |entry: &LogEntry| json!({ "at": rfc3339(entry.at), "text": entry.text, "count": entry.count, "last_at": rfc3339(entry.last_at) });
        output::json(&entries.iter().map(view).collect::<Vec<_>>())
    }
}
