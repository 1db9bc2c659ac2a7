//! `matches` and `logs`.

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::output::{self, rfc3339};
use crate::app::Context;
use crate::domain::name::Name;
use crate::domain::text::printable;
use crate::store::{Line, Shelf};

#[derive(Args)]
pub struct Lines {
    /// The line watch
    name: Name,
    /// How many of the last lines to show [default: the matchLines setting]
    #[arg(short = 'n', long = "lines", value_name = "N")]
    count: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Lines {
    pub fn run(self, ctx: &Context, shelf: Shelf) -> Result<()> {
        let (name, watch) = (&self.name, ctx.watch_named(&self.name)?);
        ensure!(
            watch.spec.lines().is_some(),
            "{name} is a condition and has no lines; see `agent-watch status {name}`"
        );
        let lines = ctx.store.last_lines(watch.id, shelf, self.count.unwrap_or(ctx.settings.match_lines))?;
        if self.json {
            let view = |line: &Line| json!({ "text": printable(&line.text), "at": rfc3339(line.at) });
            return output::json(&lines.iter().map(view).collect::<Vec<_>>());
        }
        output::lines(lines.iter().map(|line| &line.text))?;
        let (total, dropped) = (watch.progress.matches, watch.dropped_matches());
        if shelf == Shelf::Matches && (total == 0 || total > lines.len() as u64) {
            let dropped =
                if dropped > 0 { format!("; the oldest {dropped} were dropped (maxMatches)") } else { String::new() };
            output::complain(&format!("{} of {total} matches shown{dropped}", lines.len()));
        }
        Ok(())
    }
}
