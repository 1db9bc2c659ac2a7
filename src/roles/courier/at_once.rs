//! Lets a follower be its seat's courier for one attempt. Starting a courier takes longer than that.

use super::{Courier, sender_for};
use crate::agents::routes::choice::queue_route;
use crate::app::outbox::couriers;
use crate::app::{Context, Result};
use crate::domain::notice::{Notice, Stage};
use crate::domain::steps::courier::CourierState;
use crate::sys::os::process;
use crate::sys::os::signals::Signals;
use crate::sys::state::lock::Lock;

/// Like [`couriers::announce`], but this process hands the notice over if nothing is in the way.
///
/// That can take a few seconds, and the caller must have no child process that it cares for.
pub fn announce(ctx: &Context, notice: &Notice, termination: &Signals) -> Result<()> {
    let seat_key = notice.address.seat.key();
    let mut courier = Courier {
        ctx,
        seat_key: &seat_key,
        termination,
        state: CourierState::default(),
    };
    if notice.stage != Stage::Pending || termination.has_come() {
        return couriers::announce(ctx, notice);
    }
    let Ok(Some(lock)) = Lock::of_courier(&ctx.paths, &seat_key).try_take() else {
        return couriers::announce(ctx, notice);
    };
    couriers::make_known(ctx, notice);
    ctx.record_failure("handing a notice over", attempt(&mut courier));
    drop(lock);
    // This comes after releasing the lock: a notice posted while we held it started no courier.
    if courier.pending().is_ok_and(|pending| pending.is_empty()) {
        return Ok(());
    }
    couriers::start_unless_running(ctx, &notice.address)
}

/// Does nothing unless the case is the plain one: a lone, new notice for a pane that is still there.
///
/// The pane is not looked at before the claim. The sender does that afterwards in any case, and
/// holds the notice if the prompt is not free.
fn attempt(courier: &mut Courier) -> Result<()> {
    let pending = courier.pending()?;
    let [notice] = &pending[..] else {
        return Ok(());
    };
    let seat = &notice.address.seat;
    let sender = sender_for(courier.ctx, &notice.address);
    let root = seat.pane().and_then(|pane| pane.root);
    // A program that is run to send it may take long, or leave work behind that needs a courier.
    let runs_no_program =
        sender.types_at_prompt() && queue_route(&notice.address, &courier.ctx.profiles).is_none();
    let is_plain = runs_no_program
        && notice.delivery.reason.is_none()
        && root.is_some_and(process::is_alive)
        && !courier.has_waiter(seat)
        && !courier.has_new_job(notice)?;
    if is_plain {
        courier.hand_over(&pending, &*sender)?;
        courier.prune()?;
    }
    Ok(())
}
