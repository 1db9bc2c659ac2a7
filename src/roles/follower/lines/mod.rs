//! The loop of a line watch: read, commit, wake, sleep.

mod commit;
mod ending;

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use super::owner::Owner;
use super::presence::is_seat_there;
use super::reader::{ReadResult, Reader};
use crate::app::outbox::couriers;
use crate::app::{Context, Error, Result};
use crate::domain::ending::{Ending, State};
use crate::domain::lines::source::Lines;
use crate::domain::notice::Notice;
use crate::domain::steps::follower::{Event, FollowerState};
use crate::domain::time::{AwakeTime, SECOND};
use crate::domain::watch::{Kind, Watch};
use crate::roles::courier;
use crate::sys::os::clock;
use crate::sys::os::signals::Signals;
use crate::sys::os::surroundings::Surroundings;
use crate::sys::state::error_log;

/// The follower reads for at most this long before it looks at the clock and at signals.
const READ_TIME: Duration = Duration::from_millis(50);
/// After it is told to stop, it reads what is already there for at most this long.
const LAST_READ_TIME: Duration = SECOND;
/// Nobody tells it that its record has ended or its seat is gone, so it looks this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

pub struct LineFollower<'a> {
    ctx: &'a Context,
    watch: Watch,
    lines: Lines,
    reader: Reader,
    state: FollowerState,
    owner: Owner,
    /// Why the source could not be read at the last look.
    obstacle: Option<String>,
    last_failure: String,
    next_look: AwakeTime,
    /// No courier could be started for a notice, so that is tried again at each look.
    lacks_courier: bool,
}

impl<'a> LineFollower<'a> {
    pub fn start(
        ctx: &'a Context,
        watch: Watch,
        lines: Lines,
        surroundings: Surroundings,
    ) -> Result<Self> {
        let mut owner = Owner::default();
        owner.update(&watch)?;
        let checkpoint = watch.progress.checkpoint.unwrap_or_default();
        Ok(Self {
            reader: Reader::start(&lines, &checkpoint, surroundings)?,
            state: FollowerState::new(&lines, watch.progress.matches, clock::awake()),
            next_look: clock::awake() + LOOK_INTERVAL,
            lacks_courier: false,
            ctx,
            watch,
            lines,
            owner,
            obstacle: None,
            last_failure: String::new(),
        })
    }

    /// Returns `None` if the follower was told to stop.
    fn read_until_ending(&mut self, termination: &Signals) -> io::Result<Option<Ending>> {
        while !termination.has_come() && self.watch.state == State::Armed {
            let result = self.read(READ_TIME)?;
            self.search_unfinished_line();
            self.gather_passage()?;
            if let Some(job) = &mut self.reader.job {
                job.look_for_readiness();
            }
            if self.owner.has_quit() {
                // The watch may have been given to another agent since the last look.
                self.reread_record();
            }
            if let Some(ending) = self.find_ending() {
                return Ok(Some(ending));
            }
            if clock::awake() >= self.next_look {
                self.look_around();
            }
            let is_commit_due = self
                .commit_due(result)
                .is_some_and(|due| due <= clock::awake());
            if is_commit_due && let Err(error) = self.commit(termination) {
                self.record_failure("saving the lines of", error);
                self.state.step(Event::CommitFailed, clock::awake());
            }
            if result != ReadResult::MoreToRead {
                self.sleep(termination);
            }
        }
        self.read(LAST_READ_TIME)?;
        Ok(None)
    }

    fn read(&mut self, limit: Duration) -> io::Result<ReadResult> {
        let matches_before = self.reader.batch().matches;
        let result = self.reader.read(limit)?;
        if result != ReadResult::Nothing {
            let matches = self.reader.batch().matches - matches_before;
            self.state.step(Event::Read { matches }, clock::awake());
            if let Some(job) = &mut self.reader.job {
                job.note_output();
            }
        }
        Ok(result)
    }

    /// Tells the state what the batch holds. The only match ends the watch, so its lines are read here.
    fn gather_passage(&mut self) -> io::Result<()> {
        loop {
            let sampling = self.reader.batch().sampling();
            let shapes = self.reader.batch().shapes.clone();
            self.state
                .step(Event::Gathered { sampling, shapes }, clock::awake());
            let left = clock::awake().until(self.state.passage_due());
            if !self.reader.has_only_match() || left.is_zero() {
                return Ok(());
            }
            if self.read(READ_TIME)? == ReadResult::Nothing {
                self.reader.wait(&[], left.min(self.lines.limits.poll));
                self.read(READ_TIME)?;
            }
        }
    }

    fn search_unfinished_line(&mut self) {
        let due = self.state.unfinished_line_due();
        if due.is_some_and(|due| due <= clock::awake()) {
            let matches_before = self.reader.batch().matches;
            self.reader.report_unfinished();
            let matches = self.reader.batch().matches - matches_before;
            self.state
                .step(Event::UnfinishedLineSearched { matches }, clock::awake());
        }
    }

    fn sleep(&mut self, termination: &Signals) {
        let mut limit = self.lines.limits.poll;
        limit = limit.min(clock::wall().until(self.watch.spec.deadline()));
        limit = limit.min(clock::awake().until(self.next_look));
        let dues = [
            self.commit_due(ReadResult::CaughtUp),
            self.state.unfinished_line_due(),
            self.reader.job.as_ref().and_then(|job| job.readiness_due()),
        ];
        for due in dues.into_iter().flatten() {
            limit = limit.min(clock::awake().until(due));
        }
        let mut fds = vec![termination.as_fd()];
        fds.extend(self.owner.fd());
        self.reader.wait(&fds, limit);
    }

    fn reread_record(&mut self) {
        match self.ctx.store.watch(self.watch.id) {
            Ok(Some(watch)) => self.watch = watch,
            Ok(None) => self.watch.state = State::Stopped,
            // The store may be readable again at the next look.
            Err(error) => self.record_failure("reading", error.into()),
        }
        if let Err(error) = self.owner.update(&self.watch) {
            self.record_failure("finding the owner of", error.into());
        }
    }

    /// What fails is tried again and again, so only the first of a run of equal errors is kept.
    fn record_failure(&mut self, doing: &str, error: Error) {
        let text = error.to_string();
        if text != self.last_failure {
            error_log::record(
                &self.ctx.paths,
                &format!("{doing} {}", self.watch.name),
                &text,
            );
            self.last_failure = text;
        }
    }

    fn look_around(&mut self) {
        self.next_look = clock::awake() + LOOK_INTERVAL;
        self.reread_record();
        self.obstacle = self.reader.obstacle();
        let access = match self.obstacle {
            Some(_) => Event::SourceUnreadable,
            None => Event::SourceReadable,
        };
        self.state.step(access, clock::awake());
        if let Some((job, command)) = self.reader.job_and_command() {
            job.look_for_question(command);
        }
        // A job goes on without its seat.
        let event = if self.reader.job.is_some() || is_seat_there(self.ctx, &self.watch.address) {
            Event::SeatSeen
        } else {
            Event::SeatMissing
        };
        self.state.step(event, clock::awake());
        if self.lacks_courier
            && let Ok(notices) = self.ctx.store.notices_of(&self.watch.name)
        {
            self.lacks_courier = notices.iter().any(|notice| notice.stage.is_under_way());
            couriers::start_missing(self.ctx, &notices);
        }
    }

    /// Makes a notice known that has just been committed. Fails if it is left without a courier.
    fn announce(&self, notice: &Notice, termination: &Signals) -> Result<()> {
        // A command must be read all the time, and its processes are no sender's to clear away.
        if self.watch.spec.kind() != Kind::File {
            return couriers::announce(self.ctx, notice);
        }
        courier::at_once::announce(self.ctx, notice, termination)
    }
}
