//! What a follower writes to the store. All of it runs inside a transaction.

use anyhow::Result;

use super::reader::Reader;
use crate::app::{Context, outbox};
use crate::domain::notice::{Content, Notice};
use crate::domain::text::clip;
use crate::domain::watch::{Ending, State, Watch};
use crate::store::Shelf;
use crate::sys::clock;
use crate::sys::run::shell_code;

/// Saves the place together with what was found before it, so that a restart skips and repeats nothing.
pub fn save(ctx: &Context, watch: &mut Watch, reader: &Reader) -> Result<()> {
    let harvest = &reader.harvest;
    watch.progress.lines += harvest.lines;
    watch.progress.matches += harvest.matches;
    watch.progress.checkpoint = reader.checkpoint();
    watch.progress.last_rc = reader.exit_status().map(shell_code);
    ctx.store.save_progress(watch)?;
    ctx.store.shelve(watch.id, Shelf::Raw, clock::now(), &harvest.tail)?;
    if harvest.matches > 0 {
        ctx.store.shelve(watch.id, Shelf::Matches, clock::now(), &harvest.last_matches)?;
        let matches = Content { output: harvest.samples.clone(), matches: harvest.matches, ..watch.spec.met() };
        outbox::add_matches(ctx, watch, matches)?;
    }
    Ok(())
}

/// Matches that are to wake go first, whatever is left of the cooldown.
pub fn end(ctx: &Context, watch: &mut Watch, mut ending: Ending, wakes: bool) -> Result<Option<Notice>> {
    let wakes = wakes && ending.state != State::SeatGone;
    let matches = if wakes { outbox::release_matches(ctx, watch)? } else { None };
    if let (State::Exited, Some(notice)) = (ending.state, &mut ending.notice) {
        let last_lines = ctx.store.last_lines(watch.id, Shelf::Raw, 3)?.into_iter();
        notice.output = last_lines.map(|line| clip(&line.text, 200)).filter(|line| !line.is_empty()).collect();
    }
    Ok(outbox::end(ctx, watch, ending)?.or(matches))
}
