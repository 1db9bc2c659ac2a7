use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::output;
use crate::app::Context;
use crate::app::inbox::Scope;
use crate::domain::watch::State;
use crate::sys::paths::Paths;

/// Print `⊚ N` live watches and `! N` unread matches and notices, for a status line
#[derive(Args)]
#[command(after_help = "Example:\n  tmux set -g status-right '#(agent-watch chips) %H:%M'")]
pub struct Chips {
    /// Count every seat, also when called from one
    #[arg(long)]
    all_seats: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Chips {
    pub fn run(self) -> Result<()> {
        let paths = Paths::find()?;
        let (live, unread) = if paths.store().exists() { self.count(&Context::at(paths)?)? } else { (0, 0) };
        if self.json {
            return output::json(&json!({ "live": live, "unread": unread }));
        }
        let chips = [("⊚", live), ("!", unread)].into_iter().filter(|&(_, count)| count > 0);
        let chips: Vec<_> = chips.map(|(mark, count)| format!("{mark} {count}")).collect();
        output::lines((!chips.is_empty()).then(|| chips.join(" ")))
    }

    fn count(&self, ctx: &Context) -> Result<(u64, u64)> {
        let (watches, notices) = (ctx.store.live_watches()?, ctx.store.open_notices()?);
        if !(ctx.settings.show_status || self.json) || (watches.is_empty() && notices.is_empty()) {
            return Ok((0, 0));
        }
        let scope = Scope::widest(ctx, self.all_seats);
        let live = watches.iter().filter(|watch| watch.state == State::Armed && scope.covers(&watch.address.seat));
        let unread = notices.iter().filter(|notice| notice.stage.is_unread() && scope.covers(&notice.address.seat));
        Ok((live.count() as u64, unread.map(|notice| notice.weight()).sum()))
    }
}
