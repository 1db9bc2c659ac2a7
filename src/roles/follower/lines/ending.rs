//! How a line watch ends, and what its follower does then.

use super::LineFollower;
use crate::app::Result;
use crate::app::lifecycle::leftovers;
use crate::domain::ending::{Ending, State};
use crate::domain::notice::Notice;
use crate::domain::notice::content::Content;
use crate::domain::time::DAY;
use crate::domain::watch::Kind;
use crate::roles::courier;
use crate::roles::follower::endings::{command_ending, seat_gone};
use crate::roles::follower::{interruption, job, saving};
use crate::roles::retry::retry;
use crate::store::Transaction;
use crate::sys::os::clock;
use crate::sys::os::signals::Signals;
use crate::sys::state::bell;

impl LineFollower<'_> {
    /// Follows the source until the watch ends, or the follower is told to stop.
    pub fn follow(mut self, termination: &Signals) -> Result<()> {
        let started = self.watch.clone();
        let ending = self.read_until_ending(termination).unwrap_or_else(|error| {
            let text = format!("the watch broke: cannot read its source: {error}");
            Some(
                self.watch
                    .spec
                    .bad_ending(State::Broken, Content::note(text)),
            )
        });
        // A follower that is only shut down leaves the unfinished line to the one that resumes it.
        let can_be_resumed =
            ending.is_none() && started.spec.kind() == Kind::File && !self.has_record_ended();
        if !can_be_resumed {
            self.reader.finish();
        }
        let ctx = self.ctx;
        let closed = self.close(ending.as_ref(), termination);
        bell::ring(&ctx.paths);
        // The seat is told before the command is ended, which can take seconds.
        if ending.is_none() {
            ctx.record_failure("marking a watch stale", interruption::report(ctx, &started));
        }
        let lacks_courier =
            matches!(&closed, Ok(Some(notice)) if self.announce(notice, termination).is_err());
        let has_job_exited = self.reader.job.is_some() && self.reader.exit_status().is_some();
        if !has_job_exited {
            self.reader.end_command();
        }
        if let Some(notice) = closed?
            && lacks_courier
            && !termination.has_come()
        {
            courier::run(ctx, &notice.address.seat.key())?;
        }
        if let Some((_, command)) = self.reader.job_and_command()
            && has_job_exited
        {
            leftovers::remove(ctx);
            job::stay_for_survivors(ctx, &self.watch, command, termination)?;
            command.end();
        }
        Ok(())
    }

    /// Saves the last lines and the ending. Returns a notice for the courier.
    fn close(&mut self, ending: Option<&Ending>, termination: &Signals) -> Result<Option<Notice>> {
        if let Some(job) = &mut self.reader.job {
            job.give_back_reserve();
        }
        loop {
            let closed = retry(termination, || {
                self.ctx
                    .store
                    .write(|tx| self.save_last(tx, ending.cloned()))
            });
            // Nobody else can find out how a job has ended, so that waits for the store to work.
            if closed.is_ok()
                || self.reader.job.is_none()
                || termination.has_come()
                || clock::wall() > self.watch.spec.deadline() + DAY
            {
                return closed;
            }
        }
    }

    pub(super) fn find_ending(&mut self) -> Option<Ending> {
        let status = self.reader.exit_status();
        if status.is_some() {
            // Its very last line may be the match that was waited for.
            self.reader.finish();
        }
        if self.reader.has_only_match() {
            return Some(Ending::silent(State::Met, "a line matched"));
        }
        if let Some(status) = status {
            return Some(match self.reader.job_and_command() {
                Some((job, command)) => job.ending(&self.watch, status, command),
                None => command_ending(&self.watch.spec, &self.lines, status),
            });
        }
        if clock::wall() >= self.watch.spec.deadline() {
            // `rearm` may have moved the deadline since the last look.
            self.reread_record();
        }
        if clock::wall() >= self.watch.spec.deadline() {
            // The wake says that the job was killed, and its reader may run it again at once.
            if self.reader.job.is_some() {
                self.reader.end_command();
            }
            return Some(self.watch.timeout_ending());
        }
        if self.owner.has_quit() {
            return Some(seat_gone("the agent that armed it has quit"));
        }
        if self.state.is_seat_gone(clock::awake()) {
            return Some(seat_gone("its seat has been gone for a minute"));
        }
        None
    }

    fn has_record_ended(&self) -> bool {
        matches!(self.ctx.store.watch(self.watch.id), Ok(Some(watch)) if watch.state.has_ended())
    }

    /// Saves the last lines together with the ending. Returns a notice for the courier.
    fn save_last(&self, tx: &Transaction, ending: Option<Ending>) -> Result<Option<Notice>> {
        match (saving::save(tx, self.watch.id, &self.reader)?, ending) {
            (Some(watch), Some(ending)) => saving::end(self.ctx, tx, watch, ending),
            _ => Ok(None),
        }
    }
}
