//! Checks all that a wake depends on.

use std::process::Command;

use anyhow::{Result, bail};
use serde::Serialize;

use super::Context;
use super::seats::{self, Wish};
use super::setup::Target;
use crate::domain::seat::Address;
use crate::domain::time::SECOND;
use crate::domain::watch::SchedulerKind;
use crate::domain::word_enum;
use crate::store::Store;
use crate::sys::occupant::Occupant;
use crate::sys::paths::Paths;
use crate::sys::run::Run;
use crate::sys::sender::Sight;
use crate::sys::{environment, scheduler};

word_enum!(Level { Ok = "ok", Warning = "warning", Problem = "problem" });

#[derive(Serialize)]
pub struct Finding {
    pub check: String,
    pub level: Level,
    /// For all but `ok`, it ends in the remedy.
    pub detail: String,
}

type Verdict = Result<(Level, String)>;

fn finding(check: impl Into<String>, verdict: Verdict) -> Finding {
    let (level, detail) = verdict.unwrap_or_else(|error| (Level::Problem, format!("{error:#}")));
    Finding { check: check.into(), level, detail }
}

fn ok(detail: impl ToString) -> Verdict {
    Ok((Level::Ok, detail.to_string()))
}

fn warning(detail: impl ToString) -> Verdict {
    Ok((Level::Warning, detail.to_string()))
}

pub fn examine(session: Option<&str>, socket: Option<&str>) -> Result<Vec<Finding>> {
    let paths = Paths::find()?;
    let store = Context::at(paths.clone()).and_then(|ctx| ctx.store.watches());
    let ctx = Context::with(paths, Store::empty()?);
    let kind = ctx.chosen_scheduler();
    let on_systemd = matches!(kind, Ok(SchedulerKind::Systemd));
    let sender = seats::choose_sender(&ctx, None);
    let wish = Wish { session, socket, may_be_missing: matches!(sender, Ok(Some(_))) };
    let mut findings = vec![
        finding("settings", ctx.check_settings().and_then(|()| ok(ctx.paths.settings().display()))),
        finding("store", store.and_then(|_| ok(ctx.paths.store().display()))),
        finding("scheduler", kind.and_then(ok)),
        finding(
            "bus",
            if on_systemd {
                ctx.manager().map_err(Into::into).and_then(|_| ok("the user manager answers"))
            } else {
                ok("not needed")
            },
        ),
        finding(
            "lingering",
            if on_systemd { scheduler::logout_warning().map_or_else(|| ok("on"), warning) } else { ok("not needed") },
        ),
        finding("tmux", tmux()),
        finding(
            "sender",
            sender.and_then(|sender| ok(sender.map_or("builtin".into(), |path| path.display().to_string()))),
        ),
        finding("seat", seat(&ctx, &wish)),
    ];
    findings.extend(Target::ALL.map(|target| finding(format!("{target} hooks"), hooks(&ctx.paths, target))));
    Ok(findings)
}

fn tmux() -> Verdict {
    match Run::within(3 * SECOND).run(Command::new("tmux").arg("-V")) {
        Ok(finished) if finished.code() == Some(0) => ok(finished.stdout.trim()),
        _ => warning("it does not run; install tmux to be woken in a pane"),
    }
}

fn hooks(paths: &Paths, target: Target) -> Verdict {
    if !target.folder(paths).exists() {
        return ok(format!("not needed: there is no {}", target.folder(paths).display()));
    }
    match &target.plan(paths, false)?[..] {
        [] => ok("installed"),
        _ if target.plan(paths, true)?.is_empty() => {
            warning(format!("not installed; run `agent-watch setup {target}`"))
        }
        _ => warning(format!("incomplete, or from another version; run `agent-watch setup {target}`")),
    }
}

fn seat(ctx: &Context, wish: &Wish) -> Verdict {
    let env = environment::of_caller(&ctx.paths);
    let resolved = seats::resolve(wish, &env, ctx.profiles())?;
    let seat = resolved.seat.clone();
    if let Some(trouble) = resolved.warning {
        return warning(format!("{seat}: {trouble}. If it is an agent, give it a profile in the settings"));
    }
    let address = Address { seat: resolved.seat, sender: None, scheduler: SchedulerKind::Embedded, env };
    let sight = match Sight::take(&address, ctx.profiles()) {
        None if seat.is_shared_inbox() => {
            return warning("none, so notices go to the shared inbox; run in tmux, or pass --session");
        }
        None => return ok(format!("{seat}, a conversation outside tmux, which its hooks or its queue wake")),
        Some(Err(error)) => bail!("{seat}: {error}"),
        Some(Ok(sight)) => sight,
    };
    match (&sight.occupant, sight.verdict()) {
        (occupant, Some(verdict)) => match verdict.obstacle() {
            None => ok(format!("{seat} {occupant}, which is ready: a notice is pasted")),
            Some(obstacle) => ok(format!(
                "{seat} {occupant}, which {obstacle} ({verdict}): a notice is held until its prompt is free"
            )),
        },
        (occupant @ Occupant::OwnJob(_), _) => ok(format!("{seat} {occupant}, a plain reader: a notice is typed")),
        _ => ok(format!("{seat} runs an interactive shell: a notice is printed, never typed")),
    }
}
