use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::output;
use crate::app::Context;
use crate::domain::watch::SchedulerKind;
use crate::sys::meta;

/// Install or remove the meta-watch, a timer that reports stale watches every minute
#[derive(Args)]
#[command(after_help = "Example:\n  agent-watch meta install")]
pub struct Meta {
    /// What to do
    action: Action,
}

#[derive(Clone, ValueEnum)]
enum Action {
    Install,
    Remove,
}

impl Meta {
    pub fn run(self, ctx: &Context) -> Result<()> {
        match self.action {
            Action::Install => {
                let on_systemd = ctx.chosen_scheduler()? == SchedulerKind::Systemd;
                ensure!(
                    on_systemd,
                    "the meta-watch needs systemd; with the embedded scheduler, run `agent-watch status` from cron"
                );
                let manager = ctx.manager()?;
                ctx.paths.make_state_folder()?;
                meta::install(&ctx.paths, manager)?;
                output::line("installed the meta-watch: agent-watch-meta.timer")
            }
            Action::Remove if !meta::is_installed(&ctx.paths) => output::line("the meta-watch is not installed"),
            Action::Remove => {
                meta::remove(&ctx.paths, ctx.manager()?).and_then(|()| output::line("removed the meta-watch"))
            }
        }
    }
}
