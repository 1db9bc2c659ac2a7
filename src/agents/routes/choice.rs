//! The ways by which a notice can reach an address.

use std::path::Path;

use super::inbox_socket::InboxSocket;
use super::queue::QueueRoute;
use crate::agents::profile::catalog::Profiles;
use crate::domain::seat::{Address, TmuxSeat};
use crate::sys::state::paths::Paths;

pub const WAITS_FOR_HOOK: &str = "it waits for the agent's hook";

#[derive(Clone, Copy, Debug)]
pub enum Route<'a> {
    /// The courier runs the user's own sender.
    External {
        program: &'a Path,
        seat: &'a TmuxSeat,
    },
    /// The courier types or prints in the seat's pane.
    Pane,
    /// The courier runs a command of the agent's.
    Queue(QueueRoute<'a>),
    /// A hook that waits beside the agent takes the notice itself.
    WaitingHook,
}

/// Lists the routes to an address. Whichever one claims a notice first is the only one to carry it.
pub fn routes<'a>(address: &'a Address, profiles: &'a Profiles) -> Vec<Route<'a>> {
    let seat = &address.seat;
    // An external sender is told a session, so it is of no use for a seat without one.
    if let (Some(program), Some(seat)) = (&address.sender, &seat.tmux) {
        return vec![Route::External { program, seat }];
    }
    let mut routes = Vec::new();
    if seat.tmux.is_some() {
        routes.push(Route::Pane);
    }
    if let Some(conversation) = &seat.conversation
        && let Some(profile) = profiles.named(&conversation.agent)
        && let Some(queue) = &profile.queue
    {
        routes.push(Route::Queue(QueueRoute {
            profile,
            queue,
            conversation,
        }));
    }
    if !seat.is_shared_inbox() {
        routes.push(Route::WaitingHook);
    }
    routes
}

pub fn queue_route<'a>(address: &'a Address, profiles: &'a Profiles) -> Option<QueueRoute<'a>> {
    routes(address, profiles)
        .into_iter()
        .find_map(|route| match route {
            Route::Queue(queue) => Some(queue),
            _ => None,
        })
}

pub fn allows_waiting_hook(address: &Address, profiles: &Profiles) -> bool {
    routes(address, profiles)
        .iter()
        .any(|route| matches!(route, Route::WaitingHook))
}

/// Says why no courier can do anything for this address, if that is so.
pub fn why_no_courier(
    address: &Address,
    profiles: &Profiles,
    paths: &Paths,
) -> Option<&'static str> {
    match routes(address, profiles)[..] {
        [] => Some("the watch has no pane and no conversation"),
        [Route::WaitingHook] if InboxSocket::of_seat(&address.seat, profiles, paths).is_none() => {
            Some(WAITS_FOR_HOOK)
        }
        _ => None,
    }
}

#[test]
fn the_routes_follow_from_the_seat_the_sender_and_the_profile() {
    use Route::{External, Pane, Queue, WaitingHook};

    use crate::domain::seat::Conversation;

    let profiles = Profiles::default();
    let conversation = |agent: &str| Some(Conversation::new(agent, "c", None));
    let mut address = crate::domain::testing::address();
    assert!(routes(&address, &profiles).is_empty());
    address.seat.conversation = conversation("pi");
    assert!(matches!(routes(&address, &profiles)[..], [WaitingHook]));
    address.seat.conversation = conversation("codex");
    assert!(matches!(
        routes(&address, &profiles)[..],
        [Queue(_), WaitingHook]
    ));
    address.seat.tmux = Some(TmuxSeat {
        socket: None,
        target: "s".into(),
        session: "s".into(),
        pane: None,
    });
    assert!(matches!(
        routes(&address, &profiles)[..],
        [Pane, Queue(_), WaitingHook]
    ));
    address.sender = Some("/send".into());
    assert!(matches!(routes(&address, &profiles)[..], [External { .. }]));
}
