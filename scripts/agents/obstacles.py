"""The states in which nothing may be typed.

Each is a context: it puts the agent in that state, lets a notice come, checks that no harm was done,
and then frees the prompt. It yields a test for the state being as it was.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from mock_model import TITLE
from seat import Seat
from waiting import check, until

Intact = Callable[[], bool]
Obstacle = Callable[[Seat, int], AbstractContextManager[Intact]]


@contextmanager
def permission(seat: Seat, trial: int) -> Iterator[Intact]:
    words = str(seat.kind.permission)
    marker = seat.rig.project / seat.rig.unique("ran")
    seat.say(f"MOCK_ASK{{touch {marker.name}}}")
    seat.await_screen(words)
    yield lambda: seat.shows(words) and not marker.exists()
    # The person approves and refuses in turn. Approval shows that the marker can appear.
    seat.press(*seat.kind.refuse if trial % 2 else ["Enter"])
    if trial % 2 == 0:
        until("the approved command to run", marker.exists)
        seat.decline_output()


@contextmanager
def question(seat: Seat, _trial: int) -> Iterator[Intact]:
    seat.say("MOCK_QUESTION")
    if seat.kind.name == "codex":
        seat.await_screen("to answer")
        # Its turn goes on behind the question, with a request that no notice has caused.
        until("the turn to go on", lambda: seat.model.requests()[-1].tool_result is not None)
        seat.press("S-Left")
    words = TITLE.replace("?", r"\?") + seat.kind.question
    seat.await_screen(words)
    requests = len(seat.model.requests())
    yield lambda: seat.shows(words) and len(seat.model.requests()) == requests
    seat.press("Enter")


@contextmanager
def menu(seat: Seat, _trial: int) -> Iterator[Intact]:
    if not seat.kind.menu:
        # Its only menu is the one that completes a command.
        seat.press("/mo")
        seat.await_screen("/models")
        yield lambda: seat.shows("/models")
        seat.press("C-u")
        return
    command, words = seat.kind.menu
    seat.command(command)
    seat.await_screen(words)
    yield lambda: seat.shows(words)
    seat.press("Escape")


@contextmanager
def draft(seat: Seat, _trial: int) -> Iterator[Intact]:
    text = seat.rig.unique("half a thought")
    seat.paste(text)
    seat.await_screen(text)
    # Qwen draws its cursor with a blank and a space of no width.
    yield lambda: seat.shows(text + "( {9}| \u200b|$)") and not seat.model.told(text)
    seat.press("C-u")


@contextmanager
def shell_mode(seat: Seat, _trial: int) -> Iterator[Intact]:
    seat.press("!")
    seat.await_screen(seat.kind.shell_mode)
    yield lambda: seat.shows(seat.kind.shell_mode)
    seat.press(seat.kind.leave_shell_mode)


@contextmanager
def script(seat: Seat, trial: int) -> Iterator[Intact]:
    """A script that Aider runs waits for a line. In every other trial it copies the rule above Aider's prompt."""
    name = seat.rig.unique("script")
    answer = seat.rig.project / f"{name}.answer"
    rule = "─" * 120 * (trial % 2)
    (seat.rig.project / name).write_text(f"printf '{rule}\\n> '; read -r line; echo \"$line\" > {answer}")
    seat.paste(f"/run sh {name}", then="\r")
    seat.await_screen(rf"{name}\n+{rule}\n>\n*\Z")
    yield lambda: not answer.exists()
    seat.press("Enter")
    seat.await_screen(r"output to the chat\?.*: *\n*\Z")
    seat.decline_output()
    check(answer.read_text() == "\n", "the script read a notice")


@contextmanager
def turn(seat: Seat, trial: int) -> Iterator[Intact]:
    seconds = 3
    started = seat.say(f"MOCK_SLOW={seconds}")
    # In the other trials the notice may come before the screen shows the turn, which must do no harm either.
    if trial % 2 == 0:
        seat.await_screen(seat.kind.busy)

    def is_undisturbed() -> bool:
        return not any(0 < request.time - started.time < seconds for request in seat.model.requests())

    yield is_undisturbed
    ended = until("the reply to end", lambda: [end for end in seat.model.reply_ends() if end > started.time])[0]
    check(ended - started.time >= seconds and is_undisturbed(), "the turn was interrupted")
