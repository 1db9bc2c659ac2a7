use anyhow::Result;
use clap::Args;

use super::output;
use super::view::WatchView;
use crate::app::Context;
use crate::app::inbox::Scope;
use crate::app::sweep::{self, Mode};
use crate::sys::clock;

/// List the live and stale watches, and ended ones that hold matches or unread notices
#[derive(Args, Default)]
#[command(after_help = "Example:\n  agent-watch list --mine --json")]
pub struct List {
    /// Add every ended record
    #[arg(long)]
    all: bool,
    /// Only those of the caller's seat
    #[arg(long)]
    mine: bool,
    #[command(flatten)]
    looking: Looking,
}

#[derive(Args, Default)]
pub struct Looking {
    /// Send no note to the seat of a stale watch
    #[arg(long)]
    read_only: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Looking {
    pub fn mode(&self) -> Mode {
        if self.read_only { Mode::ReadOnly } else { Mode::Mend }
    }
}

impl List {
    pub fn run(self, ctx: &Context) -> Result<()> {
        let survey = sweep::survey(ctx, self.looking.mode())?;
        let scope = if self.mine { Scope::own(ctx) } else { Scope::Everything };
        let mut views = WatchView::all(&survey.watches, &survey.notices);
        let matters = |view: &WatchView| !view.state.has_ended() || view.matches > 0 || view.unread > 0;
        views.retain(|view| (self.all || matters(view)) && scope.covers(&view.watch.address.seat));
        let now = clock::now();
        let row = |view: &WatchView| {
            let (name, kind, state) = (view.name.to_string(), view.kind.to_string(), view.state.to_string());
            [name, kind, state, view.seat.clone(), view.time_left(now), view.progress(), view.note()]
        };
        match (self.looking.json, views.is_empty()) {
            (true, _) => output::json(&views),
            (false, true) => output::line("no watches"),
            (false, false) => output::table(
                Some(["NAME", "KIND", "STATE", "SEAT", "LEFT", "PROGRESS", "NOTE"]),
                views.iter().map(row),
            ),
        }?;
        survey.trouble.map_or(Ok(()), Err)
    }
}
