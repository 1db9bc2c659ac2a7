"""Line watches and event waits."""

import os
import random
import resource
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import limits
from measuring import Figure, ask, field, medians, milliseconds, process_cpu_ms, run, workers

PATTERN = "'ERROR|Traceback'"
WORDS = ["request", "served", "cache", "miss", "user", "retry", "order", "created", "worker", "queue", "route"]


def write_log(log: Path, one_in: int) -> int:
    """Writes a gigabyte, and returns how many of its lines match."""
    rng = random.Random(1)
    lines = []
    for n in range(100_000):
        level = rng.choice(["ERROR", "Traceback"]) if n % one_in == 0 else rng.choice(["INFO", "DEBUG", "WARN"])
        text = " ".join(rng.choices(WORDS, k=7))
        lines.append(
            f"2026-01-31T12:{n % 60:02}:00.{n % 1000:03}Z {level} [api-{n % 8}] {text} id={rng.getrandbits(48):x}\n"
        )
    block = "".join(lines).encode()
    blocks = 10**9 // len(block) + 1
    with log.open("wb") as file:
        file.writelines([block] * blocks)
        os.fsync(file.fileno())
    return blocks * len(lines) // one_in


def follow_to_the_end(log: Path, matches: int) -> tuple[float, float, int]:
    """Returns the milliseconds from `add` until all is read, and the follower's CPU time and peak memory in KiB."""
    began = time.perf_counter()
    run(f"agent-watch add --name scan --file {log} --from-start --pattern {PATTERN}")
    [follower] = workers("follow")
    # It reads some bytes twice, so this is only the sign that the end is near.
    while field(follower / "io", "rchar") < log.stat().st_size:
        time.sleep(0.002)
    while (follower / "stat").read_text().split()[2] != "S":
        time.sleep(0.001)
    took = (time.perf_counter() - began) * 1000
    cpu, peak = process_cpu_ms(follower), field(follower / "status", "VmHWM")
    run("agent-watch stop scan")
    if (counted := ask("status scan")["matches"]) != matches:
        raise SystemExit(f"counted {counted} of {matches} matches")
    return took, cpu, peak


def ripgrep_to_the_end(log: Path) -> tuple[float, float]:
    """Returns its milliseconds and its CPU time. With -n, it counts lines as the follower does."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    took = milliseconds(f"rg --no-mmap -ni {PATTERN} {log}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return took, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def scan() -> Iterator[Figure]:
    log = Path("big.log")
    for one_in, least in limits.SCAN_RATIO_BY_LINES_PER_MATCH.items():
        matches = write_log(log, one_in)
        rounds = [(*follow_to_the_end(log, matches), *ripgrep_to_the_end(log)) for _ in range(5)]
        ours, cpu, peak, ripgrep, ripgrep_cpu = (statistics.median(column) for column in zip(*rounds, strict=True))
        # With its output at /dev/null, grep would stop at the first match.
        grep = milliseconds(f'sh -c "grep -Eci {PATTERN} {log} > count"')
        name, size = f"1 GB log, 1 line in {one_in:,} matches", log.stat().st_size / 1000
        peer = "`rg --no-mmap -ni`"
        yield Figure(f"{name}, by CPU time", size / cpu, "MB/s", (peer, size / ripgrep_cpu), at_least=least)
        yield Figure("by the clock, with arming", size / ours, "MB/s", (peer, size / ripgrep))
        yield Figure("the same", size / ours, "MB/s", ("`grep -Eci`", size / grep))
        yield Figure("its peak memory", peak * 1.024 / 1000, "MB", at_most=limits.BUSY_FOLLOWER_MB)
    log.unlink()


def job_output() -> Iterator[Figure]:
    log = Path("output.log")
    write_log(log, 10)
    os.truncate(log, 200 * 10**6)
    for name, copies, rounds in [("a job's output, 200 MB", 1, 5), ("the same, 2 GB", 10, 1)]:
        size, cat = copies * log.stat().st_size / 1000, "cat" + f" {log}" * copies
        # The job's parent is its follower, whose peak can only be read while that lives.
        job = f"{cat}; cat /proc/$PPID/status > follower"
        commands = [f"agent-watch run --wait --name job '{job}'", f"script -qec '{cat}' typescript"]
        ours, script = medians(commands, rounds)
        peer = ("`script -qec`", size / script)
        yield Figure(name, size / ours, "MB/s", peer, at_least=limits.JOB_OUTPUT_RATIO)
        peak = field(Path("follower"), "VmHWM")
        yield Figure("its peak memory", peak * 1.024 / 1000, "MB", at_most=limits.BUSY_FOLLOWER_MB)
    run("agent-watch run --name endless -- yes")
    time.sleep(5)
    peak = max(field(follower / "status", "VmHWM") for follower in workers("follow"))
    yield Figure("peak memory under `yes`", peak * 1.024 / 1000, "MB", at_most=limits.BUSY_FOLLOWER_MB)
    log.unlink()
    Path("typescript").unlink()


def latency() -> Iterator[Figure]:
    rng, log = random.Random(1), Path("app.log").resolve()
    log.touch()
    os.mkfifo("pane")
    run("tmux new-session -d -s reader 'exec cat > pane'")
    with open("pane") as pane:

        def delay(cause: Callable[[], object]) -> float:
            time.sleep(0.5 + rng.random() / 2)
            began = time.perf_counter()
            cause()
            pane.readline()
            return (time.perf_counter() - began) * 1000

        def write_line() -> None:
            with log.open("a") as file:
                file.write("ERROR boom\n")

        def pipeline(tail: str) -> float:
            typing = 'while read -r line; do tmux send-keys -t reader "$line" Enter; done'
            script = f"{tail} -n0 -F {log} | grep --line-buffered ERROR | {typing}"
            with subprocess.Popen(script, shell=True, start_new_session=True) as process:
                delays = [delay(write_line) for _ in range(30)]
                os.killpg(process.pid, signal.SIGTERM)
            return statistics.median(delays)

        def path_delay(n: int) -> float:
            run(f"agent-watch start --name event --session reader --when-path done{n} --message m")
            return delay(Path(f"done{n}").touch)

        def exit_delay(_: int) -> float:
            with subprocess.Popen(["sleep", "999"]) as job:
                run(f"agent-watch start --name event --session reader --when-exit {job.pid} --message m")
                return delay(job.kill)

        def reminder_delay(_: int) -> float:
            deadline = ask("start --name event --session reader --after 2s")["deadline"]
            pane.readline()
            return (time.time() - datetime.fromisoformat(deadline).timestamp()) * 1000

        polling, tail = pipeline("tail ---disable-inotify -s 0.5"), pipeline("tail")
        run(f"agent-watch add --name lines --session reader --file {log} --pattern ERROR --wake")
        ours = statistics.median(delay(write_line) for _ in range(30))
        peer = ("polling each 500 ms", polling)
        yield Figure("line to pane, median", ours, "ms", peer, at_most=limits.LINE_TO_POLLING_RATIO)
        peer = ("`tail -F`, `grep`, `tmux send-keys`", tail)
        yield Figure("the same", ours, "ms", peer, at_most=limits.LINE_TO_PIPELINE_RATIO)
        for option, measure in [("--when-path", path_delay), ("--when-exit", exit_delay)]:
            delays = [measure(n) for n in range(20)]
            name = f"`{option}`, event to pane, median"
            yield Figure(name, statistics.median(delays), "ms", peer, at_most=limits.EVENT_TO_PIPELINE_RATIO)
            # One stall of the disk or the host decides the worst, so its limit is loose.
            yield Figure("the worst of 20", max(delays), "ms", at_most=limits.WORST_WAKE_MS)
        worst = max(map(reminder_delay, range(10)))
        yield Figure("`--after`, its time to pane, worst of 10", worst, "ms", at_most=limits.WORST_WAKE_MS)


def idle() -> Iterator[Figure]:
    Path("idle.log").touch()
    run(f"agent-watch add --name idle --session work --file idle.log --pattern {PATTERN} --wake")
    [follower] = workers("follow")
    time.sleep(1)
    writes = field(follower / "io", "syscw")
    time.sleep(10)
    resident = field(follower / "status", "VmRSS") * 1.024 / 1000
    yield Figure("idle follower, resident", resident, "MB", at_most=limits.IDLE_FOLLOWER_MB)
    yield Figure("its writes in 10 s", field(follower / "io", "syscw") - writes, "", at_most=0)
