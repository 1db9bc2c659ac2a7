use anyhow::Result;
use clap::Args;

use super::output;
use super::view::NoticeView;
use crate::app::Context;
use crate::app::inbox::{self, Scope};
use crate::domain::notice::Notice;
use crate::domain::time::{Millis, parse_span};

/// Print the caller's unread notices and matches, and mark them read
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch inbox --wait 10m")]
pub struct Inbox {
    /// Leave them unread
    #[arg(long)]
    peek: bool,
    /// Block until there is one, for at most this long
    #[arg(long, value_name = "D", value_parser = parse_span)]
    wait: Option<Millis>,
    /// Those of every seat. What a courier still holds is shown, and left to it
    #[arg(long)]
    all_seats: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inbox {
    pub fn run(self, ctx: &mut Context) -> Result<()> {
        if self.wait.is_some() {
            ctx.make_store()?;
        }
        let scope = if self.all_seats { Scope::Everything } else { Scope::own(ctx) };
        let unread = inbox::unread(ctx, &scope, self.wait.unwrap_or(0))?;
        if self.peek {
            return output::print(&self.text(&unread));
        }
        output::unless_closed_pipe(inbox::read(ctx, &scope, unread, |notices| output::write(&self.text(notices))))
    }

    fn text(&self, notices: &[Notice]) -> String {
        if self.json {
            return output::json_text(&notices.iter().map(NoticeView::of).collect::<Vec<_>>());
        }
        if notices.is_empty() {
            output::complain("nothing is unread");
        }
        let seat = |notice: &Notice| if self.all_seats { format!("{}  ", notice.address.seat) } else { String::new() };
        output::text(notices.iter().map(|notice| seat(notice) + &notice.full_line()))
    }
}
