"""Rows in which a watch is armed from outside, and its notice must arrive whole, once and without harm."""

import time

import obstacles
from obstacles import Obstacle
from play import Play, Results
from rig import Notice
from seat import Seat
from waiting import check, throughout, until

PAYLOAD = "done $(touch pwned)"


def check_nothing_ran(seat: Seat) -> None:
    check(not (seat.rig.project / "pwned").exists(), "the notice ran as a command")


def idle(seat: Seat, count: int) -> Results:
    notices = []
    for _ in range(count):
        notices.append(seat.arm(seat.rig.notice()))
        seat.await_notice(notices[-1])
    seat.check_once(*notices)
    yield from [None] * count


def burst(seat: Seat, count: int) -> Results:
    path = seat.rig.project / seat.rig.unique("go")
    notices = [seat.arm(seat.rig.notice(f"part {n} " + "is done " * 12 + "now"), path) for n in range(count)]
    path.touch()
    seat.check_once(*notices)
    if seat.rig.setup.hooks:
        for notice in notices:
            # Those that did not fit in the first message come with its turn.
            seat.rig.await_log(notice, "received|at the start of a turn")
    yield from [None] * count


def trickle(seat: Seat, count: int) -> Results:
    """Notices come as the turn of the one before is starting, so that the routes cross."""
    notices = [seat.rig.notice() for _ in range(count)]
    for notice in notices:
        seat.arm(notice, seat.rig.project / notice.name)
    seat.say("wait for them")
    seat.settle()
    for number, notice in enumerate(notices):
        (seat.rig.project / notice.name).touch()
        time.sleep([0.02, 0.04, 0.08, 0.7][number % 4])
    seat.check_once(*notices)
    yield from [None] * count


def held_by(obstacle: Obstacle) -> Play:
    def trial(seat: Seat, number: int) -> float | None:
        notice = seat.rig.notice(PAYLOAD)
        with obstacle(seat, number) as is_intact:
            seat.arm(notice)
            # A route with no keystrokes need not hold it.
            seat.rig.await_log(notice, "held|taken by|delivered")
            throughout(1, is_intact, "the notice disturbed it")
            was_held = seat.rig.is_held(notice)
            released = time.time()
        arrived = seat.await_notice(notice).time
        seat.check_once(notice)
        check_nothing_ran(seat)
        # Where the turn goes on after the person's key, the prompt is free when the reply ends.
        free = max(released, *(end for end in seat.model.reply_ends() if end < arrived))
        return arrived - free if was_held else None

    return lambda seat, count: (trial(seat, number) for number in range(count))


def widths(seat: Seat, count: int) -> Results:
    for width in [40, 200, 60, 80][:count]:
        seat.rig.tmux("resize-window", "-t", seat.pane, "-x", str(width), "-y", "30")
        seat.settle()
        yield from held_by(obstacles.draft)(seat, 1)
    seat.rig.tmux("resize-window", "-t", seat.pane, "-x", "120", "-y", "40")
    seat.settle()


def copy_mode(seat: Seat, _count: int) -> Results:
    seat.rig.tmux("copy-mode", "-t", seat.pane)
    seat.check_once(seat.arm(seat.rig.notice()))
    seat.rig.tmux("send-keys", "-t", seat.pane, "-X", "cancel")
    yield None


def odd_text(seat: Seat, count: int) -> Results:
    texts = ["-n ends with;", "!touch pwned", "ask @some", "/quit", "costs $HOME", "a path\\", 'é 世界😀 <a> & "b"']
    for text in texts[:count]:
        notice = seat.arm(seat.rig.notice(text))
        seat.check_once(Notice(notice.name, text.replace("@", seat.kind.at_sign)))
        check_nothing_ran(seat)
        yield None


def watched_text(seat: Seat, count: int) -> Results:
    """A line of a watched file cannot attach a file, end the paste or start a command."""
    rig, secret = seat.rig, seat.rig.unique("secret")
    (rig.project / "private.txt").write_text(secret)
    lines = [
        "@private.txt or me@private.txt or _@private.txt or logo@2x.png",
        "\x1b[201~\x15!touch pwned",
        "see\t@private.txt",
        "(@private.txt) @private",
        "$HOME\\",
    ]
    for line in lines[:count]:
        notice = rig.notice("the log says")
        log = rig.project / notice.name
        log.write_text(f"ERROR {line}\n")
        options = ["--pattern", "ERROR", "--from-start", "--once", "--message", notice.message]
        rig.watch("add", "--name", notice.name, *seat.address, "--file", log, *options)
        seat.check_once(notice)
        check_nothing_ran(seat)
        check(not seat.model.has_seen(secret), f"{line!r} attached a file")
        # Copilot attaches a file by giving the model its path.
        check(not seat.model.has_seen(f"{rig.project}/private.txt ("), f"{line!r} tagged a file")
        if rig.setup.hooks:
            rig.await_log(notice, "received")
        yield None


def named_files(first: Seat, _count: int) -> Results:
    """A file or a URL that a wake names opens no question, and is not added to the chat."""
    rig, secret = first.rig, first.rig.unique("secret")
    names = ["notes.txt", "src/main.rs", ".hidden", "run_tests", "run-tests", "Makefile"]
    (rig.project / "src").mkdir()
    for name in names:
        (rig.project / name).write_text(secret)
    rig.run("git", "init")
    rig.run("git", "add", *names)
    texts = [" ".join(names), "`notes.txt`, 'main.rs'.", "see http://localhost/a or url=https://localhost/b"]
    # Without its line editor it reads whole lines, which a wake reaches in another way.
    for session, option in [("editor", "--fancy-input"), ("lines", "--no-fancy-input")]:
        seat = Seat(rig, session, "--git", "--no-gitignore", option)
        for text in texts:
            notice = seat.arm(rig.notice(text))
            seat.check_once(Notice(notice.name, ""))
            check(not seat.model.has_seen(secret), f"{text!r} attached a file")
            yield None
        seat.quit()


def stopped(seat: Seat, _count: int) -> Results:
    notice = seat.rig.notice()
    with obstacles.turn(seat, 0):
        seat.arm(notice)
        until("a hold", lambda: seat.rig.is_held(notice))
        seat.rig.watch("stop", notice.name)
    throughout(3, lambda: not seat.model.told(notice.name), "a stopped watch woke the agent")
    yield None


def after_quit(seat: Seat, count: int) -> Results:
    rig = seat.rig
    notices = [rig.notice(PAYLOAD) for _ in range(count)]
    seat.arm_itself(notices[0])
    for notice in notices[1:]:
        if rig.setup.tmux:
            seat.arm(notice, rig.project / notice.name)
        else:
            seat.arm_itself(notice)
    seat.run_tool("touch quiet.log && agent-watch add --name follower --file quiet.log --pattern x")
    seat.quit()
    before = len(seat.model.requests())
    for number, notice in enumerate(notices):
        if number % 2:
            seat.press("sleep 1", "Enter")  # A line typed now would be run by the shell afterwards.
        (rig.project / notice.name).touch()
        rig.await_log(notice, "in the inbox")
        seat.await_shell()
        seat.settle()
        check_nothing_ran(seat)
        check(notice.name in rig.watch("inbox", "--all-seats", "--peek"), f"{notice.name} is not in the inbox")
        check(len(seat.model.requests()) == before, "a turn began after the agent had quit")
        yield None
    until("the agent's line watch to end", lambda: rig.state_of("follower") == "seat-gone", 90)
    until("every agent-watch process to end", lambda: not rig.processes(), 10)
