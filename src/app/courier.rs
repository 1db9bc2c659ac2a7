//! The one process per seat that hands its notices over, in order.

use std::collections::HashSet;
use std::os::fd::AsFd;

use anyhow::Result;

use super::insist::insist;
use super::{Context, outbox, seats};
use crate::domain::notice::{Notice, Outcome, Stage, TURN_START};
use crate::domain::screen::STEADY;
use crate::domain::seat::{Address, Seat};
use crate::domain::time::{DAY, MINUTE, Millis, SECOND};
use crate::domain::watch::State;
use crate::sys::bell::{self, Listener};
use crate::sys::lock::Lock;
use crate::sys::post::Post;
use crate::sys::scheduler::Job;
use crate::sys::sender::{self, Sender, Sight};
use crate::sys::wait::{self, Signals};
use crate::sys::{clock, desktop, process, reaper};

const LOOK_AGAIN: Millis = 250;
const RETRY: Millis = 3 * SECOND;

fn lock(ctx: &Context, seat: &str) -> Lock {
    Lock::new(&ctx.paths, "courier", seat)
}

/// Makes sure that a courier will look at this seat.
fn summon(ctx: &Context, address: &Address) -> Result<()> {
    let seat = address.seat.key();
    if lock(ctx, &seat).is_held() {
        return Ok(());
    }
    ctx.scheduler(address.scheduler)?.start_courier(&seat)
}

/// For pending notices whose courier may have died. If this fails too, the next sweep tries again.
pub fn summon_all(ctx: &Context, notices: &[Notice]) {
    let mut seats = HashSet::new();
    for notice in notices.iter().filter(|notice| notice.stage == Stage::Pending) {
        if seats.insert(notice.address.seat.key()) {
            let _ = summon(ctx, &notice.address);
        }
    }
}

/// Tells all who wait for it about a notice that has just been committed.
pub fn announce(ctx: &Context, notice: &Notice) -> Result<()> {
    bell::ring(&ctx.paths);
    let summoned = if notice.stage == Stage::Pending { summon(ctx, &notice.address) } else { Ok(()) };
    if ctx.settings.notify {
        let (env, runtime) = (notice.address.env.clone(), ctx.paths.runtime.clone());
        let (summary, body) = (format!("agent-watch: {}", notice.watch), notice.wake_line(true));
        ctx.in_background(move || desktop::notify(&env, &runtime, summary, &body));
    }
    summoned
}

/// For a tick or a follower that has done its work: if no courier can be started, it is one itself.
pub fn announce_or_carry(ctx: &Context, notice: Option<&Notice>) -> Result<()> {
    match notice {
        Some(notice) => announce(ctx, notice).or_else(|_| run(ctx, &notice.address.seat.key())),
        None => {
            bell::ring(&ctx.paths);
            Ok(())
        }
    }
}

pub fn run(ctx: &Context, seat: &str) -> Result<()> {
    let terminated = Signals::termination()?;
    reaper::adopt_orphans()?;
    let mut courier =
        Courier { ctx, terminated: &terminated, unsteady: false, free_since: None, retry_at: 0, announced: 0 };
    outbox::open_notices(ctx)?;
    // Who posts while the lock is held starts no courier, so the last look comes after letting go.
    while !ctx.store.notices_at(Stage::Pending, seat)?.is_empty() && !wait::is_ready(&terminated) {
        let Some(_only_one) = lock(ctx, seat).try_take()? else { break };
        insist(&terminated, || courier.work(seat))?;
    }
    Ok(())
}

struct Courier<'a> {
    ctx: &'a Context,
    terminated: &'a Signals,
    /// The seat's screen has lately been changing.
    unsteady: bool,
    free_since: Option<Millis>,
    retry_at: Millis,
    /// The last notice that the status line has told of.
    announced: i64,
}

impl Courier<'_> {
    fn work(&mut self, seat: &str) -> Result<()> {
        let (terminated, mut bell) = (self.terminated, None);
        while !wait::is_ready(terminated) {
            let mut pending = self.ctx.store.notices_at(Stage::Pending, seat)?;
            if pending.is_empty() {
                return self.ctx.store.write(|| self.ctx.store.prune(seat, self.ctx.settings.max_records));
            }
            let pause = match self.retry_at - clock::awake() {
                pause @ 1.. => pause,
                _ => self.attempt(&mut pending)?,
            };
            if pause > 0 {
                bell.get_or_insert_with(|| Listener::new(&self.ctx.paths)).wait(&[terminated.as_fd()], pause);
            }
        }
        Ok(())
    }

    /// Says how long to wait before the next one.
    fn attempt(&mut self, pending: &mut [Notice]) -> Result<Millis> {
        let (ctx, address) = (self.ctx, pending[0].address.clone());
        let sender = sender::of(&address, ctx.profiles());
        match Sight::take(&address, ctx.profiles()) {
            Some(Err(_)) if seats::follow_restart(ctx, &address)? => {
                summon_all(ctx, &ctx.store.open_notices()?);
                return Ok(0);
            }
            Some(Ok(sight)) if sight.reading.is_some() => {
                if let Some(reason) = sender.obstacle(&sight) {
                    return self.hold(pending, &sight, reason);
                }
                if let (None, pause @ 1..) = (&address.sender, self.time_to_settle(&address.seat)) {
                    return Ok(pause.min(STEADY / 2));
                }
            }
            _ => {}
        }
        let by_one_sender = pending.iter().take_while(|notice| notice.address.sender == address.sender).count();
        self.hand_over(&pending[..by_one_sender], &*sender)
    }

    /// How much longer a prompt that looks free must stay so before it is typed into.
    fn time_to_settle(&mut self, seat: &Seat) -> Millis {
        let has_waiter = |conversation| Post::of(&self.ctx.paths, conversation).has_waiter();
        // An agent's own waiter needs no keystrokes, so it gets the first chance.
        if !self.unsteady && !seat.conversation.as_ref().is_some_and(has_waiter) {
            return 0;
        }
        *self.free_since.get_or_insert_with(clock::awake) + STEADY - clock::awake()
    }

    /// Whether another route is starting a turn. pi and OpenCode can lose a prompt that is typed meanwhile.
    fn is_turn_starting(&self, seat: &Seat) -> Result<bool> {
        let (now, at) = (clock::now(), |stage| self.ctx.store.notices_at(stage, &seat.key()));
        let is_carried = |notice: &Notice| notice.transit.owner.is_some_and(process::is_alive);
        let is_unseen = |notice: &Notice| (1..=TURN_START).contains(&(notice.transit.unseen_until - now));
        Ok(at(Stage::Dispatching)?.iter().any(is_carried) || at(Stage::Delivered)?.iter().any(is_unseen))
    }

    fn hold(&mut self, pending: &mut [Notice], sight: &Sight, reason: String) -> Result<Millis> {
        (self.unsteady, self.free_since) = (true, None);
        pending.iter_mut().for_each(|notice| notice.transit.saw_agent = true);
        let (oldest, held_for) = (&pending[0], clock::now() - pending[0].transit.since);
        if held_for > DAY {
            outbox::apply(self.ctx, &pending[..1], &Outcome::Left(format!("held for a day, as {reason}")))?;
            return Ok(0);
        }
        if held_for > MINUTE && std::mem::replace(&mut self.announced, oldest.id) != oldest.id {
            sight.tmux.announce(&sight.pane, &format!("[watch:{}] has news, held as {reason}", oldest.watch));
        }
        if pending.iter().any(|notice| notice.transit.reason.as_ref() != Some(&reason)) {
            outbox::apply(self.ctx, pending, &Outcome::Held(reason))?;
        }
        Ok(LOOK_AGAIN)
    }

    fn hand_over(&mut self, notices: &[Notice], sender: &dyn Sender) -> Result<Millis> {
        // Asked inside the claim, so that no other route can come between.
        let must_wait = |Notice { address, .. }: &Notice| {
            address.sender.is_none() && self.is_turn_starting(&address.seat).unwrap_or(false)
        };
        let claimed =
            outbox::claim(self.ctx, notices, |free| if must_wait(&free[0]) { 0 } else { sender.batch(free) })?;
        if claimed.is_empty() {
            return Ok(STEADY / 3);
        }
        let outcome = sender.send(&claimed);
        (self.unsteady, self.free_since) = (true, None);
        let settled = insist(self.terminated, || outbox::settle(self.ctx, &claimed, &outcome))?;
        reaper::kill_descendants();
        settled.iter().for_each(|notice| drop(self.follow_up(notice)));
        if settled.iter().any(|notice| notice.stage == Stage::Pending) {
            self.retry_at = clock::awake() + if matches!(outcome, Outcome::Held(_)) { LOOK_AGAIN } else { RETRY };
        }
        Ok(0)
    }

    /// If this fails, the watch's next tick does the same.
    fn follow_up(&self, notice: &Notice) -> Result<()> {
        let Some(watch) = self.ctx.store.watch(notice.watch_id)? else { return Ok(()) };
        let repeats = watch.spec.condition().is_some_and(|condition| condition.repeat);
        match watch.state {
            State::DeliveryFailed => self.ctx.scheduler(watch.address.scheduler)?.remove(&Job::of(&watch)),
            // That tick probes nothing, but the next comes one interval after it.
            State::Armed if repeats && !notice.stage.is_under_way() => {
                self.ctx.scheduler(watch.address.scheduler)?.kick(&Job::of(&watch))
            }
            _ => Ok(()),
        }
    }
}
