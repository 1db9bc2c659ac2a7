"""A look at every agent of a fleet."""

import json
import os
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import limits
from measuring import Figure, ask, milliseconds, run
from neighbours import FAKE_AGENT

ROUNDS = 15
TURNS_PER_TRANSCRIPT = 1000
STATES = ["waiting", "waiting", "working", "dialog", "failed"]
KEYS = {"working": "C-b", "dialog": "C-a"}


def transcript(has_failed: bool) -> str:
    """In the form of Claude Code's. The failure is a lost login, so that nothing is sent to the seat."""
    prompt = {"type": "user", "message": {"content": "go on " * 100}}
    answer = {"type": "assistant", "message": {"content": "done " * 300, "stop_reason": "end_turn"}}
    error = {"type": "assistant", "isApiErrorMessage": True, "error": "authentication_failed"}
    entries: list[object] = [prompt, answer] * TURNS_PER_TRANSCRIPT
    if has_failed:
        entries += [prompt, {**error, "timestamp": datetime.now(UTC).isoformat()}]
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def start_agent(seat: str, state: str) -> None:
    """It arms a watch for itself, which also tells agent-watch its conversation."""
    folder = Path("claude").resolve()
    names = ["XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGENT_WATCH_SCHEDULER"]
    variables = " ".join(f"{name}={os.environ[name]}" for name in names)
    run(f"tmux new-session -d -s {seat} env {variables} CLAUDE_CONFIG_DIR={folder} {FAKE_AGENT} {seat}")
    await_screen(seat, "shortcuts")
    run(f"tmux send-keys -t ={seat}: 'RUN= agent-watch start --name {seat} --when-path never' Enter")
    await_screen(seat, "1 prompts")
    if state in KEYS:
        run(f"tmux send-keys -t ={seat}: {KEYS[state]}")
        await_screen(seat, "esc to")
    file = folder / f"projects/p/conversation-{seat}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(transcript(state == "failed"))


def await_screen(seat: str, text: str) -> None:
    while text not in run(f"tmux capture-pane -p -t ={seat}:"):
        time.sleep(0.01)


def sweep() -> Iterator[Figure]:
    seats: dict[str, str] = {}
    for count in [5, 50]:
        for n in range(len(seats), count):
            seats[f"agent-{n}"] = state = STATES[n % len(STATES)]
            start_agent(f"agent-{n}", state)
        if (seen := Counter(row["state"] for row in ask("seats"))) != Counter(seats.values()):
            raise SystemExit(f"`seats` shows {dict(seen)}")
        times: dict[str, list[float]] = {"seats": [], "status": []}
        captures = []
        for _ in range(ROUNDS):
            for command, column in times.items():
                column.append(milliseconds(f"agent-watch {command}"))
            captures.append(sum(milliseconds(f"tmux capture-pane -p -e -t ={seat}:") for seat in seats))
        peer = (f"{count} times `tmux capture-pane`", statistics.median(captures))
        limit = limits.SWEEP_RATIO_BY_SEATS[count]
        for command, column in times.items():
            yield Figure(f"`{command}`, {count} agents", statistics.median(column), "ms", peer, at_most=limit)
        slowest = max(max(column) for column in times.values())
        yield Figure("the slowest of those", slowest, "ms", at_most=limits.WORST_SWEEP_MS)
    # A seat that goes before its watch would be owed a notice.
    run("agent-watch clear all --quiet")
    for seat in seats:
        run(f"tmux kill-session -t ={seat}")
