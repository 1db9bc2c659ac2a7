"""Checks, and waits that have a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Failure(Exception):
    """A row saw the wrong thing."""


def check(holds: object, complaint: str) -> None:
    if not holds:
        raise Failure(complaint)


def until(what: str, look: Callable[[], T | None], seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        check(time.monotonic() < deadline, f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return found


def throughout(seconds: float, holds: Callable[[], object], complaint: str) -> None:
    """That something does not happen can only be seen by watching for a while."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        check(holds(), complaint)
        time.sleep(0.1)
    check(holds(), complaint)
