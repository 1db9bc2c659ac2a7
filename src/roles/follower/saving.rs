//! What a line follower writes to the store. Each function runs inside one transaction.

use std::time::Duration;

use super::reader::Reader;
use crate::app::outbox::post;
use crate::app::{Context, Result};
use crate::domain::ending::{Ending, State};
use crate::domain::job::news::join_matches;
use crate::domain::notice::Notice;
use crate::domain::notice::content::Content;
use crate::domain::steps::follower::Commit;
use crate::domain::text::clip;
use crate::domain::time::format_duration;
use crate::domain::watch::{Watch, WatchId};
use crate::store::{LineKind, Transaction};
use crate::sys::os::clock;
use crate::sys::os::run::shell_code;

/// Saves the place together with what was found before it, so a restart skips and repeats nothing.
///
/// Returns `None` if the watch has no record any more.
pub fn save(tx: &Transaction, id: WatchId, reader: &Reader) -> Result<Option<Watch>> {
    let Some(mut watch) = tx.watch(id)? else {
        return Ok(None);
    };
    let batch = reader.batch();
    watch.progress.lines += batch.lines;
    watch.progress.matches += batch.matches;
    watch.progress.checkpoint = reader.checkpoint();
    watch.progress.last_rc = reader.exit_status().map(shell_code);
    tx.save_progress(&watch)?;
    if batch.replaces_saved_line {
        tx.drop_last_line(id, LineKind::Tail)?;
    }
    tx.add_lines(id, LineKind::Tail, clock::wall(), &batch.tail)?;
    if batch.matches > 0 {
        tx.add_lines(id, LineKind::Matches, clock::wall(), &batch.last_matches)?;
        let mut matches = watch.spec.met_notice().quoting(batch.samples.clone());
        matches.matches = batch.matches;
        post::add_matches(tx, &watch, matches)?;
    }
    Ok(Some(watch))
}

/// Posts what a commit has to tell besides matches. `obstacle` is why the source cannot be read.
pub fn post_news(
    ctx: &Context,
    tx: &Transaction,
    watch: &mut Watch,
    commit: Commit,
    obstacle: Option<&str>,
) -> Result<Vec<Notice>> {
    let mut news = Vec::new();
    if let Some(silence) = commit.stall {
        news.extend(post_stall(ctx, tx, watch, silence)?);
    }
    if commit.unreadable
        && let Some(obstacle) = obstacle
    {
        let text = format!("{obstacle}; the watch goes on, but sees nothing until that is fixed");
        news.push(post::post(ctx, tx, watch, Content::note(text))?);
    }
    Ok(news)
}

/// Without a pattern, the stall is what the seat waits for, so it has the message and meets `--once`.
fn post_stall(
    ctx: &Context,
    tx: &Transaction,
    watch: &mut Watch,
    silence: Duration,
) -> Result<Option<Notice>> {
    let spec = &watch.spec;
    let awaited = spec
        .lines()
        .filter(|lines| lines.pattern.is_none() && spec.job().is_none());
    let is_last = awaited.is_some_and(|lines| lines.once);
    let sequel = if is_last { "has ended" } else { "goes on" };
    let text = format!(
        "stalled: no output for {}; the watch {sequel}",
        format_duration(silence)
    );
    let notice = spec
        .with_subject(Content::new(spec.class, text))
        .noting(awaited.and(spec.own_message()))
        .quoting(last_lines(tx, watch)?);
    if is_last {
        return post::end_watch(ctx, tx, watch, Ending::telling(State::Met, notice));
    }
    Ok(Some(post::post(ctx, tx, watch, notice)?))
}

/// Ends the watch if it is still armed. Returns a notice for the courier.
pub fn end(
    ctx: &Context,
    tx: &Transaction,
    mut watch: Watch,
    mut ending: Ending,
) -> Result<Option<Notice>> {
    if watch.state != State::Armed {
        return Ok(None);
    }
    watch.state = ending.state;
    if let Some(notice) = &mut ending.notice {
        if matches!(
            ending.state,
            State::Exited | State::TimedOut | State::Broken
        ) {
            notice.output = last_lines(tx, &watch)?;
        }
        if watch.spec.job().is_some()
            && let Some(matches) = post::take_back_matches(tx, &watch)?
        {
            join_matches(notice, &matches);
        }
    }
    // Matches that are to wake go out first, whatever is left of the cooldown. A seat that is gone
    // has no next turn, so all its matches go to the inbox.
    let mut matches = None;
    if watch.spec.lines().is_some_and(|lines| lines.wake) || ending.state == State::SeatGone {
        matches = post::post_matches(ctx, tx, &watch)?;
    }
    Ok(post::end_watch(ctx, tx, &mut watch, ending)?.or(matches))
}

fn last_lines(tx: &Transaction, watch: &Watch) -> Result<Vec<String>> {
    let mut lines = tx.last_lines(watch.id, LineKind::Tail, 3)?;
    lines.retain(|line| !line.text.is_empty());
    Ok(lines.iter().map(|line| clip(&line.text, 200)).collect())
}
