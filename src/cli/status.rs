use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::list::Looking;
use super::view::{NoticeView, WatchView};
use super::{TROUBLE, output};
use crate::app::Context;
use crate::app::sweep::{self, Survey};
use crate::domain::name::Name;
use crate::domain::notice::Stage;
use crate::domain::text::printable;
use crate::domain::time::format_span;
use crate::domain::watch::{SchedulerKind, State};
use crate::domain::word_enum;
use crate::sys::clock;
use crate::sys::meta::{self, Meta};

word_enum!(Health { Clean = "clean", Stale = "stale", MetaDead = "meta-dead", BusUnreachable = "bus-unreachable" });

/// Show the health of all watches, or one watch in full
#[derive(Args)]
#[command(after_help = "\
Examples:
  agent-watch status --json
  agent-watch status ci-green

Exits 0 when clean, 3 for a stale watch or a dead meta-watch, 6 when the bus cannot be asked.")]
pub struct Status {
    /// The watch to show
    name: Option<Name>,
    #[command(flatten)]
    looking: Looking,
}

#[derive(Serialize)]
struct HealthView<'a> {
    health: Health,
    scheduler: SchedulerKind,
    live: usize,
    stale: Vec<&'a Name>,
    unknown: Vec<&'a Name>,
    meta: Meta,
    held: Vec<NoticeView<'a>>,
    unread: u64,
}

#[derive(Serialize)]
struct DetailView<'a> {
    #[serde(flatten)]
    watch: WatchView<'a>,
    message: &'a str,
    sender: &'a Path,
    interval_seconds: Option<f64>,
    last_output: &'a str,
    notices: Vec<NoticeView<'a>>,
}

impl Status {
    pub fn run(self, ctx: &Context) -> Result<ExitCode> {
        self.name.as_ref().map(|name| ctx.watch_named(name)).transpose()?;
        let survey = sweep::survey(ctx, self.looking.mode())?;
        match &self.name {
            Some(name) => self.show_watch(survey, name),
            None => self.show_health(ctx, survey),
        }
    }

    fn show_health(&self, ctx: &Context, survey: Survey) -> Result<ExitCode> {
        let scheduler = ctx.chosen_scheduler()?;
        let meta =
            || if meta::is_installed(&ctx.paths) { meta::state(&ctx.paths, ctx.manager()?) } else { Ok(Meta::Absent) };
        let (meta, meta_trouble) = meta().map_or_else(|error| (Meta::Unknown, Some(error)), |meta| (meta, None));
        let trouble = survey.trouble.or(meta_trouble).or(ctx.scheduler(scheduler).err());
        let named = |state| {
            survey.watches.iter().filter(|watch| watch.state == state).map(|watch| &watch.name).collect::<Vec<_>>()
        };
        let stale = named(State::Stale);
        let (health, code) = match (&trouble, stale.is_empty(), meta) {
            (Some(_), ..) => (Health::BusUnreachable, TROUBLE),
            (None, false, _) => (Health::Stale, TROUBLE),
            (None, true, Meta::Dead) => (Health::MetaDead, TROUBLE),
            (None, true, _) => (Health::Clean, 0),
        };
        let unread = survey.notices.iter().filter(|notice| notice.stage.is_unread());
        let held = unread.clone().filter(|notice| notice.stage == Stage::Pending).map(NoticeView::of).collect();
        let (live, unknown, unread) =
            (named(State::Armed).len(), named(State::Unknown), unread.map(|notice| notice.weight()).sum());
        let view = HealthView { health, scheduler, live, stale, unknown, meta, held, unread };
        if self.looking.json { output::json(&view) } else { output::lines(view.lines()) }?;
        trouble.map_or(Ok(code.into()), Err)
    }

    fn show_watch(&self, survey: Survey, name: &Name) -> Result<ExitCode> {
        let mut views = WatchView::all(&survey.watches, &survey.notices).into_iter();
        let Some(view) = views.find(|view| view.name == name) else { anyhow::bail!("{name} has just been cleared") };
        let (watch, state) = (view.watch, view.state);
        let detail = DetailView {
            watch: view,
            message: &watch.spec.message,
            sender: watch.address.sender.as_deref().unwrap_or(Path::new("builtin")),
            interval_seconds: watch.spec.condition().map(|condition| condition.interval as f64 / 1000.0),
            last_output: &watch.progress.probing.last_output,
            notices: survey.notices.iter().filter(|notice| notice.watch == *name).map(NoticeView::of).collect(),
        };
        if self.looking.json { output::json(&detail) } else { output::lines(detail.lines()) }?;
        match (state, survey.trouble) {
            (State::Unknown, Some(trouble)) => Err(trouble),
            (State::Stale, _) => Ok(TROUBLE.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

impl HealthView<'_> {
    fn lines(&self) -> Vec<String> {
        let Self { health, scheduler, live, meta, unread, .. } = self;
        let mut lines =
            vec![format!("{health}: {live} live, {unread} unread, scheduler {scheduler}, meta-watch {meta}")];
        lines.extend(
            self.stale
                .iter()
                .map(|name| format!("stale: {name}; run `agent-watch resume` or `agent-watch stop {name}`")),
        );
        lines.extend(self.unknown.iter().map(|name| format!("unknown: {name}")));
        lines.extend(
            (*meta == Meta::Dead).then(|| "the meta-watch does not run; run `agent-watch meta install` again".into()),
        );
        lines.extend(
            self.held
                .iter()
                .map(|held| format!("held: {} for {}: {}", held.watch, held.seat, held.reason.unwrap_or_default())),
        );
        lines
    }
}

impl DetailView<'_> {
    fn lines(&self) -> Vec<String> {
        let (view, spec) = (&self.watch, &self.watch.watch.spec);
        let excludes =
            spec.lines().map(|lines| lines.excludes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
        let left =
            if view.state.has_ended() { String::new() } else { format!(" (in {})", view.time_left(clock::now())) };
        let fields = [
            ("name", Some(view.name.to_string())),
            ("state", Some(view.state.to_string())),
            (view.kind.word(), Some(view.source.clone())),
            ("excludes", excludes),
            ("wakes", spec.lines().map(|lines| if lines.wake { "yes" } else { "no" }.into())),
            ("interval", spec.condition().map(|condition| format_span(condition.interval))),
            ("message", Some(format!("[{}] {}", view.class, self.message))),
            ("seat", Some(view.seat.clone())),
            ("socket", view.socket.map(|socket| socket.display().to_string())),
            ("sender", Some(self.sender.display().to_string())),
            ("scheduler", Some(view.scheduler.to_string())),
            ("armed", Some(output::local_time(spec.armed_at))),
            ("deadline", Some(output::local_time(spec.deadline()) + &left)),
            ("ended", view.watch.progress.ended_at.map(output::local_time)),
            ("progress", Some(view.progress())),
            ("last rc", view.last_rc.map(|rc| rc.to_string())),
            ("output", Some(self.last_output.into())),
        ];
        let notices = self.notices.iter().map(|notice| {
            let label = if notice.stage == Stage::Pending { "held" } else { "unread" };
            (
                label,
                Some(format!(
                    "{}{}",
                    notice.text,
                    notice.reason.map(|reason| format!("\n({reason})")).unwrap_or_default()
                )),
            )
        });
        let filled = fields
            .into_iter()
            .chain(notices)
            .filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?)));
        filled
            .map(|(label, value)| format!("{label:11}{}", printable(&value).replace('\n', &format!("\n{:11}", ""))))
            .collect()
    }
}
