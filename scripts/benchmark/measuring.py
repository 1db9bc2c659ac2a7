"""Running commands, timing them, and the rows of the table."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEADER = "| figure | agent-watch | peer | ratio | limit |\n| --- | --- | --- | --- | --- |"


@dataclass(frozen=True)
class Figure:
    """With a peer, the limit is for the ratio to it."""

    name: str
    value: float
    unit: str
    peer: tuple[str, float] | None = None
    at_most: float | None = None
    at_least: float | None = None

    def judged(self) -> float:
        return self.value / self.peer[1] if self.peer else self.value

    def is_missed(self) -> bool:
        too_high = self.at_most is not None and self.judged() > self.at_most
        return too_high or (self.at_least is not None and self.judged() < self.at_least)

    def amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}".strip() if value >= 100 else f"{value:.3g} {self.unit}".strip()

    def __str__(self) -> str:
        peer = f"{self.peer[0]}: {self.amount(self.peer[1])} | {self.judged():.2f}" if self.peer else " | "
        bounds = [("≤", self.at_most), ("≥", self.at_least)]
        goal = "".join(f"{sign} {bound:,g}" for sign, bound in bounds if bound is not None)
        return f"| {self.name} | {self.amount(self.value)} | {peer} | {goal}{' MISSED' * self.is_missed()} |"


def run(command: str, stdin: str = "") -> str:
    done = subprocess.run(shlex.split(command), input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}: exit {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout


def ask(command: str) -> Any:
    return json.loads(run(f"agent-watch {command} --json"))


def milliseconds(command: str, stdin: Path = Path(os.devnull)) -> float:
    """With no pipes and no shell, so that little but the program is timed."""
    words = shlex.split(command)
    streams = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    streams.append((os.POSIX_SPAWN_OPEN, 0, str(stdin), os.O_RDONLY, 0))
    environment = dict(os.environ)
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(words[0], words, environment, file_actions=streams), 0)
    if status:
        raise SystemExit(f"{command}: wait status {status}")
    return (time.perf_counter() - began) * 1000


def medians(commands: list[str], rounds: int, stdin: Path = Path(os.devnull)) -> list[float]:
    """The commands take turns, so that a change in the load hits them alike."""
    times = [[milliseconds(command, stdin) for command in commands] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def workers(role: str) -> list[Path]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_text() == f"agent-watch\0_run\0{role}\0":
                found.append(process)
        except OSError:
            continue  # It has ended.
    return found


def field(file: Path, key: str) -> int:
    """A number from a file of the kernel that has one key on each line."""
    return next(int(line.split()[1]) for line in file.read_text().splitlines() if line.split()[0].rstrip(":") == key)


def process_cpu_ms(process: Path) -> float:
    """Of its first thread, without its children."""
    return int((process / "schedstat").read_text().split()[0]) / 1e6


@contextmanager
def scratch_state() -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        os.environ.update(XDG_STATE_HOME=folder, XDG_CONFIG_HOME=folder, AGENT_WATCH_SCHEDULER="systemd")
        Path(folder, "agent-watch").mkdir()
        Path(folder, "agent-watch/config.toml").write_text("wakeCooldownSeconds = 0\n")
        yield
        run("agent-watch clear all")
