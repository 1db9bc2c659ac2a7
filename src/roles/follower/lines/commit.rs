//! When a line follower saves what it has read, and the notices that go with that.

use super::LineFollower;
use crate::app::Result;
use crate::app::outbox::post;
use crate::domain::ending::State;
use crate::domain::notice::Notice;
use crate::domain::steps::follower::{Commit, Event, Unsaved};
use crate::domain::time::AwakeTime;
use crate::domain::watch::Watch;
use crate::roles::follower::reader::ReadResult;
use crate::roles::follower::saving;
use crate::store::Transaction;
use crate::sys::os::clock;
use crate::sys::os::signals::Signals;
use crate::sys::state::bell;

/// What one commit has done.
struct Committed {
    watch: Watch,
    commit: Commit,
    wake: Option<Notice>,
    news: Vec<Notice>,
}

impl LineFollower<'_> {
    pub(super) fn commit_due(&self, last_read: ReadResult) -> Option<AwakeTime> {
        let batch = self.reader.batch();
        let has_news = self.reader.job.as_ref().is_some_and(|job| job.has_news());
        let unsaved = if has_news || (batch.matches > 0 && last_read != ReadResult::MoreToRead) {
            Unsaved::MatchesAtRest
        } else if batch.has_text() || self.reader.checkpoint() != self.watch.progress.checkpoint {
            Unsaved::Text
        } else {
            Unsaved::Nothing
        };
        self.state.commit_due(unsaved)
    }

    pub(super) fn commit(&mut self, termination: &Signals) -> Result<()> {
        let ctx = self.ctx;
        let committed = ctx.store.write(|tx| self.save_and_post(tx))?;
        let had_matches = self.reader.batch().matches > 0;
        self.reader.start_new_batch(&self.lines);
        if let Some(job) = &mut self.reader.job {
            job.mark_news_told();
        }
        let Some(Committed {
            watch,
            commit,
            wake,
            news,
        }) = committed
        else {
            self.watch.state = State::Stopped;
            return Ok(());
        };
        self.watch = watch;
        self.state.step(
            Event::Committed {
                commit,
                woke: wake.is_some(),
            },
            clock::awake(),
        );
        if had_matches && !self.lines.wake {
            // `inbox --wait` also returns for matches that wake nobody.
            bell::ring(&ctx.paths);
        }
        for notice in wake.iter().chain(&news) {
            self.lacks_courier |= self.announce(notice, termination).is_err();
        }
        Ok(())
    }

    /// Returns `None` if the watch has no record any more.
    fn save_and_post(&self, tx: &Transaction) -> Result<Option<Committed>> {
        let Some(mut watch) = saving::save(tx, self.watch.id, &self.reader)? else {
            return Ok(None);
        };
        let commit = self.state.plan_commit(watch.progress.woke_at, clock::now());
        let mut wake = None;
        let mut news = Vec::new();
        if watch.state == State::Armed {
            if commit.wake {
                wake = post::post_matches(self.ctx, tx, &watch)?;
            }
            news = saving::post_news(self.ctx, tx, &mut watch, commit, self.obstacle.as_deref())?;
            for content in self.reader.job.iter().flat_map(|job| job.news(&watch)) {
                news.push(post::post(self.ctx, tx, &watch, content)?);
            }
        }
        Ok(Some(Committed {
            watch,
            commit,
            wake,
            news,
        }))
    }
}
