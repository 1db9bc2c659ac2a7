"""Rows in which nobody is there: a turn dies on the model's API, or an agent is left at a dialog."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

import obstacles
from mock_apis import Json
from play import Play, Results
from rig import Notice
from seat import Seat
from waiting import check, throughout, until

GO_ON = "[watch:go-on"
OWN_GO_ON = "usage limit has reset"
FIRST_PAUSE = 20
RETRY_TIME = 240  # An agent's own retries end within this many seconds.
QUEUE_TIME = 15  # Outside tmux, Codex takes up to this long to start a turn.
LIMIT = 45
THREE_DAYS = 3 * 24 * 3600
LIMIT_DIALOG = "Stop and wait for limit to reset"
SWEEP_INTERVAL = 60
# Claude Code waits for a reset only on a subscription, and would retry an outage for three minutes.
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "mock", "CLAUDE_CODE_MAX_RETRIES": "0"}
ERRORS = [
    "API Error: 529 Overloaded",
    "■ unexpected status 529",
    "You have hit your usage limit. Continuing automatically at 2:13am",
    '{"type":"assistant","isApiErrorMessage":true,"error":"server_error"}',
    '{"payload":{"type":"task_complete","error":{"message":"x","codex_error_info":"server_overloaded"}}}',
]


def on_subscription(play: Play) -> Play:
    """Gives Claude Code a seat of its own for the row, as the other rows use an API key."""

    def play_there(first: Seat, count: int) -> Results:
        if first.kind.name != "claude":
            yield from play(first, count)
            return
        session = first.rig.unique("night").replace("-", "")
        seat = Seat(first.rig, session, "--settings", json.dumps({"env": SUBSCRIPTION}))
        try:
            yield from play(seat, count)
        finally:
            (seat.rig.state / f"{session}.screen").write_text(seat.screen())
            seat.rig.tmux("kill-session", "-t", session)

    return play_there


def await_failed_turns(seat: Seat, notice: Notice, count: int) -> None:
    def is_logged() -> bool:
        time.sleep(0.5)
        return seat.rig.watch("log", notice.name).count("turn failed") >= count

    until(f"{count} failed turns in the log of {notice.name}", is_logged, RETRY_TIME)


def check_silence(seat: Seat, seconds: float, complaint: str) -> None:
    before = len(seat.model.requests())
    throughout(seconds, lambda: len(seat.model.requests()) == before, complaint)


def times_told(seat: Seat, text: str) -> int:
    """A retry repeats its request, so only the conversation as a whole shows what was sent twice."""
    return seat.model.counts(text)[-1]


def outage(failures: int) -> Play:
    """The wake's turn dies, and so does each later one until that many have."""

    def play(seat: Seat, _count: int) -> Results:
        notice = seat.rig.notice()
        path = seat.arm_itself(notice)
        earlier = times_told(seat, GO_ON)
        start = len(seat.model.requests())
        with seat.model.outage("529"):
            path.touch()
            await_failed_turns(seat, notice, failures)
        before = len(seat.model.requests())
        until("the agent to go on", lambda: len(seat.model.requests()) > before, FIRST_PAUSE * 2**failures)
        seat.settle()
        check_silence(seat, FIRST_PAUSE + 5, "a turn followed the one that went well")
        check(times_told(seat, notice.line) == 1, "the wake is not in the conversation just once")
        asked = [count - earlier for count in seat.model.counts(GO_ON)]
        check(asked[-1] == failures, f"it was asked to go on {asked[-1]} times")
        requests = seat.model.requests()
        for number in range(failures):
            index = asked.index(number + 1, start)
            pause = requests[index].time - requests[index - 1].time
            due = FIRST_PAUSE * 2**number
            check(due - 1 < pause < due + QUEUE_TIME, f"a pause of {due} s took {pause:.0f} s")
            yield None

    return on_subscription(play)


def limit(second_wake: bool) -> Play:
    """Claude Code goes on by itself after the reset. Codex is asked to, unless a held wake starts its turn."""

    def play(seat: Seat, _count: int) -> Results:
        first = seat.rig.notice()
        second = seat.rig.notice()
        first_path = seat.arm_itself(first)
        second_path = seat.arm_itself(second) if second_wake else None
        earlier = times_told(seat, GO_ON)
        with seat.model.outage(f"limit {LIMIT}"):
            first_path.touch()
            await_failed_turns(seat, first, 1)
        before = len(seat.model.requests())
        reset = seat.model.requests()[-1].time + LIMIT
        if second_path:
            second_path.touch()
        check_silence(seat, reset - time.time() - 1, "a request came before the reset")
        until("the agent to go on", lambda: len(seat.model.requests()) > before, 180)
        has_own_wait = seat.kind.name == "claude"
        # Our hook may add the held wake to the turn that the agent itself starts.
        check(not has_own_wait or seat.model.counts(OWN_GO_ON)[before], "a wake ended the agent's own wait")
        if second_wake:
            seat.await_notice(second)
        seat.settle()
        check_silence(seat, 15, "one more turn followed")
        check(times_told(seat, first.line) == 1, "the first wake is not in the conversation just once")
        check(times_told(seat, second.line) == second_wake, "the second wake is not in the conversation just once")
        asked = times_told(seat, GO_ON) - earlier
        check(asked == (0 if has_own_wait or second_wake else 1), f"it was asked to go on {asked} times")
        yield None

    return on_subscription(play)


@on_subscription
def long_limit(seat: Seat, _count: int) -> Results:
    """Claude Code shows a dialog. The held wake comes once a person has got the agent to work again."""
    first = seat.rig.notice()
    second = seat.rig.notice()
    first_path = seat.arm_itself(first)
    second_path = seat.arm_itself(second)
    with seat.model.outage(f"limit {THREE_DAYS}"):
        first_path.touch()
        await_failed_turns(seat, first, 1)
    second_path.touch()
    check_silence(seat, FIRST_PAUSE + 10, "a request came before the reset")
    if seat.kind.name == "claude":
        check(seat.shows(LIMIT_DIALOG), "the dialog is gone")
        seat.press("Escape")
        check_silence(seat, 3, "a request came once the dialog was closed")
    seat.say("I have bought more")
    seat.check_once(second)
    yield None


@on_subscription
def quoted_error(seat: Seat, _count: int) -> Results:
    """The turn of one wake ends with the words of an error, and that of another prints them."""
    errors = seat.rig.project / seat.rig.unique("errors")
    errors.write_text("\n".join(ERRORS) + "\n")
    reply = "\\n".join(ERRORS[:3])
    for message in (f"MOCK_RUN{{cat {errors.name}; false}}", f"MOCK_SAY{{{reply}}}"):
        notice = seat.arm(seat.rig.notice(message))
        until("the wake", partial(times_told, seat, f"[watch:{notice.name}]"))
        seat.settle()
        check_silence(seat, FIRST_PAUSE + 5, "it was asked to go on")
        check("turn failed" not in seat.rig.watch("log", notice.name), "the log says that the turn failed")
        await_state(seat, "idle", "waiting")
        yield None
    check(seat.model.has_seen("isApiErrorMessage"), "the command printed no error")
    check(seat.shows("^. API Error: 529"), "the reply quoted no error")


@on_subscription
def person_first(seat: Seat, _count: int) -> Results:
    """A person gets to the failed seat before the pause is over, and types a draft or sends a prompt."""
    earlier = times_told(seat, GO_ON)
    for has_draft in (False, True):
        notice = seat.rig.notice()
        path = seat.arm_itself(notice)
        with seat.model.outage("529"):
            path.touch()
            await_failed_turns(seat, notice, 1)
        if has_draft:
            with obstacles.draft(seat, 0) as is_intact:
                check_silence(seat, FIRST_PAUSE + 10, "it was asked to go on past a draft")
                check(is_intact(), "the draft was harmed")
                seat.say(" and the rest")
        else:
            seat.say("leave that")
        seat.settle()
        check_silence(seat, 10 if has_draft else FIRST_PAUSE + 5, "a turn followed the person's")
        check(times_told(seat, GO_ON) == earlier, "it was asked to go on")
        yield None


@contextmanager
def known_server(seat: Seat) -> Iterator[None]:
    """With no watch, a server is found only in the folder where `tmux -L` has its sockets."""
    link = seat.rig.state / f"tmux-{os.getuid()}/default"
    link.parent.mkdir(mode=0o700, exist_ok=True)
    link.hardlink_to(seat.rig.socket)
    try:
        yield
    finally:
        link.unlink()


def await_state(seat: Seat, *states: str) -> Json:
    def look() -> Json | None:
        time.sleep(0.3)
        rows = json.loads(seat.rig.watch("seats", "--json"))
        return next((row for row in rows if row["seat"].endswith(seat.pane) and row["state"] in states), None)

    return until(f"`seats` to say {states[0]}", look, 60)


def check_listed(seat: Seat, state: str, since: float | None = None) -> None:
    """Unless it is given, the state began with the last request to the model."""
    for _ in range(2):
        row = await_state(seat, state)
        check(row["agent"] == seat.kind.name and row["folder"] == str(seat.rig.project), f"wrong row: {row}")
        listed = datetime.fromisoformat(row["since"].replace("Z", "+00:00")).timestamp()
        error = listed - (since or seat.model.requests()[-1].time)
        check(abs(error) < 4, f"the start of {state} is {error:+.0f} s off")
        time.sleep(5)


@on_subscription
def seats(seat: Seat, _count: int) -> Results:
    """Each look comes some time after the state began, so that `since` cannot be the time of the look."""
    with known_server(seat):
        seat.say("rest")
        time.sleep(6)
        check_listed(seat, "idle")
        yield None
        seat.say("MOCK_SLOW=20")
        time.sleep(6)
        check_listed(seat, "working")
        seat.settle()
        yield None
        if seat.kind.name == "claude":
            # It notes the end of this command in its transcript, while the dialog is open.
            seat.say(f"MOCK_TOOL{{Bash {json.dumps({'command': 'sleep 10', 'run_in_background': True})}}}")
            seat.settle()
        with obstacles.permission(seat, 0):
            time.sleep(6)
            check_listed(seat, "dialog")
        seat.settle()
        yield None
        with seat.model.outage("529"):
            seat.say("try this")
            check_listed(seat, "failed")
        check_silence(seat, FIRST_PAUSE - 5, "a person's turn was continued")
        yield None
        with seat.model.outage("limit 3600"):
            seat.say("try again")
            check_listed(seat, "limited")
        seat.say("I have bought more")
        await_state(seat, "idle")
        yield None


def alert(seat: Seat, _count: int) -> Results:
    """A dialog is a trouble after a minute. A further sweep sees it too, and must not tell it again."""
    alerts = seat.rig.project / seat.rig.unique("alerts")
    alerts.touch()
    settings = seat.rig.settings.read_text()
    seat.rig.settings.write_text(f"{settings}alert = 'cat >> {alerts}'\nalertAfter = '1s'\n")

    def count() -> int:
        return alerts.read_text().count("shows a dialog")

    with known_server(seat), obstacles.permission(seat, 0) as is_intact:
        time.sleep(3)
        seat.rig.watch("meta", "install")
        throughout(50, lambda: count() == 0, "the alert came within the first minute")
        until("an alert", count, 2 * SWEEP_INTERVAL)
        throughout(SWEEP_INTERVAL + 10, lambda: count() == 1, "the dialog was told twice")
        check(is_intact(), "the dialog was answered")
        seat.rig.watch("meta", "remove")
    seat.rig.settings.write_text(settings)
    seat.settle()
    yield None
