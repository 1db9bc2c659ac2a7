//! The loop of a line watch: read, commit, wake, sleep.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;

use super::ledger;
use super::presence::Presence;
use super::reader::Reader;
use crate::app::insist::insist;
use crate::app::{Context, courier, outbox};
use crate::domain::burst::Burst;
use crate::domain::harvest::Harvest;
use crate::domain::notice::Content;
use crate::domain::time::{Millis, SECOND, format_span};
use crate::domain::watch::{Ending, Lines, State, Watch};
use crate::sys::handshake::Variables;
use crate::sys::run::shell_code;
use crate::sys::wait::{self, Signals};
use crate::sys::{bell, clock};

/// How long it reads before it looks at the clock and at signals.
const ROUND: Millis = 50;
/// The least time between two commits, if there are matches and the source has paused; and otherwise.
const SOON: Millis = 50;
const LATER: Millis = 250;
const CHECK_EVERY: Millis = 2 * SECOND;

/// Its instants are of the awake clock.
pub struct Follower<'a> {
    ctx: &'a Context,
    watch: Watch,
    lines: Lines,
    reader: Reader,
    presence: Presence,
    burst: Option<Burst>,
    quiet_until: Millis,
    committed_at: Millis,
    /// After a commit that failed, as on a full disk. What was read is kept for the next.
    retry_at: Millis,
    /// None once the present silence has been told.
    heard_at: Option<Millis>,
    check_at: Millis,
    /// A courier could not be started for the last notice.
    unannounced: bool,
}

impl<'a> Follower<'a> {
    pub fn start(ctx: &'a Context, watch: Watch, lines: Lines, variables: Variables) -> Result<Self> {
        let (now, presence) = (clock::awake(), Presence::new(lines.owner)?);
        Ok(Self {
            reader: Reader::start(&lines, watch.progress.checkpoint.unwrap_or_default(), variables)?,
            // Matches may be waiting from before a restart.
            burst: (lines.wake && watch.progress.matches > 0).then(|| Burst::begin(now)),
            quiet_until: 0,
            committed_at: 0,
            retry_at: 0,
            heard_at: Some(now),
            check_at: now + CHECK_EVERY,
            unannounced: false,
            ctx,
            watch,
            lines,
            presence,
        })
    }

    pub fn follow(mut self, terminated: &Signals) -> Result<()> {
        let ending = self.read_to_the_end(terminated).unwrap_or_else(|error| {
            Some(Ending::with(
                State::Broken,
                Content::note(format!("the watch broke: cannot read its source: {error}")),
            ))
        });
        let ctx = self.ctx;
        // A follower that is only shut down leaves the unfinished line to the one that resumes it.
        if ending.is_some()
            || ctx.store.watch(self.watch.id).is_ok_and(|now| now.is_some_and(|now| now.state.has_ended()))
        {
            self.reader.finish();
        }
        let close = || {
            let Some(mut watch) = ctx.store.watch(self.watch.id)? else { return Ok(None) };
            ledger::save(ctx, &mut watch, &self.reader)?;
            match ending.clone().filter(|_| watch.state == State::Armed) {
                Some(ending) => ledger::end(ctx, &mut watch, ending, self.lines.wake),
                None => Ok(None),
            }
        };
        let announced = insist(terminated, || ctx.store.write(close)).map(|notice| {
            bell::ring(&ctx.paths);
            notice.filter(|notice| courier::announce(ctx, notice).is_err())
        });
        self.reader.end_command();
        announced?.map_or(Ok(()), |notice| courier::run(ctx, &notice.address.seat.key()))
    }

    /// Gives no ending if it was told to stop.
    fn read_to_the_end(&mut self, terminated: &Signals) -> Result<Option<Ending>> {
        loop {
            let stopping = wait::is_ready(terminated) || self.watch.state != State::Armed;
            let more = self.read(if stopping { SECOND } else { ROUND })?;
            if stopping {
                return Ok(None);
            }
            if let Some(ending) = self.ending() {
                return Ok(Some(ending));
            }
            if clock::awake() >= self.check_at {
                self.check();
            }
            if self.commit_due(more).is_some_and(|due| due <= clock::awake()) && self.commit().is_err() {
                self.retry_at = clock::awake() + SECOND;
            }
            if !more {
                let due = self.commit_due(false).map_or(self.check_at, |due| due.min(self.check_at));
                let limit = (due - clock::awake()).min(self.watch.spec.deadline() - clock::now());
                let fds = self.reader.fds().chain(self.presence.fd()).chain([terminated.as_fd()]);
                wait::for_any(fds, limit.min(self.lines.limits.poll));
            }
        }
    }

    /// Says whether there is more.
    fn read(&mut self, limit: Millis) -> Result<bool> {
        let before = self.reader.harvest.matches;
        let (any, more) = self.reader.read(limit)?;
        let (now, found) = (clock::awake(), self.reader.harvest.matches - before);
        if any {
            self.heard_at = Some(now);
        }
        if found > 0 && self.lines.wake {
            self.burst.get_or_insert(Burst::begin(now)).add(found, now);
        }
        Ok(more)
    }

    fn ending(&mut self) -> Option<Ending> {
        let status = self.reader.exit_status();
        if status.is_some() {
            self.reader.finish();
        }
        if self.reader.is_done() {
            return Some(Ending::silent(State::Met, "a line matched"));
        }
        if let Some(status) = status {
            let how =
                status.signal().map_or("exited".into(), |signal| format!("was killed by signal {signal} and exited"));
            let text = format!("the command {how} with status {}; the watch has ended", shell_code(status));
            return Some(Ending::with(State::Exited, Content::new(self.watch.spec.class, text)));
        }
        let timed_out = clock::now() >= self.watch.spec.deadline();
        timed_out.then(|| self.watch.spec.timed_out()).or_else(|| self.presence.ending())
    }

    /// Looks for what nobody tells a follower: that its record has ended, or that its seat is gone.
    fn check(&mut self) {
        self.check_at = clock::awake() + CHECK_EVERY;
        match self.ctx.store.watch(self.watch.id) {
            Ok(Some(watch)) => self.watch = watch,
            Ok(None) => self.watch.state = State::Stopped,
            Err(_) => return,
        }
        self.presence.check(self.ctx, &self.watch.address);
        if self.unannounced {
            let notices = self.ctx.store.notices_of(&self.watch.name).unwrap_or_default();
            self.unannounced = notices.iter().any(|notice| notice.stage.is_under_way());
            courier::summon_all(self.ctx, &notices);
        }
    }

    fn stall_due(&self) -> Option<Millis> {
        Some(self.heard_at? + self.lines.stall?)
    }

    fn wake_due(&self) -> Option<Millis> {
        self.burst.map(|burst| burst.due(self.quiet_until))
    }

    fn commit_due(&self, more: bool) -> Option<Millis> {
        let harvest = &self.reader.harvest;
        let has_news = harvest.lines > 0 || self.reader.checkpoint() != self.watch.progress.checkpoint;
        let news_due = has_news.then_some(self.committed_at + if harvest.matches > 0 && !more { SOON } else { LATER });
        let due = [news_due, self.wake_due(), self.stall_due()].into_iter().flatten().min();
        due.map(|due| due.max(self.retry_at))
    }

    fn commit(&mut self) -> Result<()> {
        let (ctx, now, cooldown) = (self.ctx, clock::awake(), self.lines.limits.cooldown);
        let is_due = |due: Option<Millis>| due.is_some_and(|due| due <= now);
        let (wake_is_due, stalled) = (is_due(self.wake_due()), is_due(self.stall_due()));
        let committed = ctx.store.write(|| {
            let Some(mut watch) = ctx.store.watch(self.watch.id)? else { return Ok(None) };
            ledger::save(ctx, &mut watch, &self.reader)?;
            // A wake that was held reached the seat later than it left here.
            let cooling = watch.progress.woke_at.map_or(0, |at| (at + cooldown - clock::now()).clamp(0, cooldown));
            let is_armed = watch.state == State::Armed;
            let wake =
                if is_armed && wake_is_due && cooling == 0 { outbox::release_matches(ctx, &watch)? } else { None };
            let stall = self.lines.stall.filter(|_| is_armed && stalled).map(|silence| {
                let text = format!("stalled: no output for {}; the watch goes on", format_span(silence));
                outbox::post(ctx, &watch, Content::new(watch.spec.class, text))
            });
            Ok(Some((watch, cooling, wake, stall.transpose()?)))
        })?;
        let had_matches = std::mem::replace(&mut self.reader.harvest, Harvest::new(&self.lines.limits)).matches > 0;
        let Some((watch, cooling, wake, stall)) = committed else {
            self.watch.state = State::Stopped;
            return Ok(());
        };
        (self.watch, self.committed_at) = (watch, clock::awake());
        self.quiet_until = self.quiet_until.max(now + if wake.is_some() { cooldown } else { cooling });
        self.burst = self.burst.filter(|_| !wake_is_due || cooling > 0);
        self.heard_at = self.heard_at.filter(|_| !stalled);
        if had_matches && !self.lines.wake {
            bell::ring(&ctx.paths);
        }
        for notice in wake.iter().chain(&stall) {
            self.unannounced |= courier::announce(ctx, notice).is_err();
        }
        Ok(())
    }
}
