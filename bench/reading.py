"""How fast the command reads, replays and reports on large files. Needs no GPU."""

import argparse
import csv
import gzip
import itertools
import os
import pickle
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from common import COMMAND, TRACES, job_of

Rows = Iterator[tuple[str, int, str, str]]


def measure(*command: str | Path, runs: int = 3) -> tuple[float, float, str]:
    """The median of the seconds, the most resident MiB, and the last output."""
    times, resident = [], 0
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command} failed")
        times.append(time.perf_counter() - start)
        resident = max(resident, usage.ru_maxrss)
    return statistics.median(times), resident / 1024, output


def repeated(trace: Path) -> Rows:
    """The job's rows over and over, with new ids, and what each pass leaves live freed."""
    with gzip.open(trace, "rt") as file:
        rows = list(csv.reader(file))[1:]
    first = 0
    while True:
        live = {}
        for action, name, size, stream in rows:
            if action == "alloc":
                live[name] = (size, stream)
            elif action == "free":
                del live[name]
            yield action, first + int(name or 0), size, stream
        for name, (size, stream) in live.items():
            yield "free", first + int(name), size, stream
        first += len(rows)


def at_random(live: int, streams: int) -> Rows:
    """A random buffer makes way for one of 256 B to 64 MiB, so that the heap never settles."""
    chance = random.Random(0)
    buffers: dict[int, tuple[int, str, str]] = {}
    for name in itertools.count():
        place = chance.randrange(live)
        if place in buffers:
            yield "free", *buffers[place]
        size = int(2 ** chance.uniform(8, 26))
        buffers[place] = (name, str(size), str(chance.randrange(streams)))
        yield "alloc", *buffers[place]


def write_trace(rows: Rows, events: int, path: Path) -> None:
    with path.open("w") as file:
        file.write("action,id,size,stream\n")
        for action, name, size, stream in itertools.islice(rows, events):
            file.write(f"{action},{name},{size},{stream}\n")


def write_snapshot(job: Path, path: Path) -> None:
    """About 100 MB. As in PyTorch's, each frame is pickled once and each event lists its own."""
    chance = random.Random(0)
    frames = [{"filename": f"m{i % 40}.py", "line": i, "name": f"f{i}"} for i in range(600)]
    stacks = [chance.choices(frames, k=chance.randrange(10, 50)) for _ in range(2000)]
    actions = {"alloc": ["alloc"], "free": ["free_requested", "free_completed"], "step": []}
    events: list[dict[str, Any]] = []
    for action, name, size, stream in repeated(job):
        stack = list(chance.choice(stacks))
        for each in actions[action]:
            where = {"addr": (1 << 46) + (name << 9), "size": int(size), "stream": int(stream)}
            when = {"time_us": 1_800_000_000_000_000 + 7 * len(events), "compile_context": "N/A"}
            events.append({"action": each, **where, **when, "frames": stack})
        if len(events) >= 705_000:
            break
    path.write_bytes(pickle.dumps({"segments": [], "device_traces": [events]}))


def compare_snapshot(command: Path, path: Path) -> None:
    load = (
        "import pickle, sys, time; start = time.perf_counter(); "
        "data = pickle.load(open(sys.argv[1], 'rb')); print(time.perf_counter() - start)"
    )
    loads = [float(measure(sys.executable, "-c", load, path, runs=1)[2]) for _ in range(3)]
    seconds, _, _ = measure(command, "replay", path, "--backend", "sim")
    print(
        f"\nsnapshot of {path.stat().st_size / 1e6:.0f} MB: "
        f"pickle.load {statistics.median(loads):.2f} s; "
        f"read and replayed {seconds:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="as in the first column; by default all")
    parser.add_argument("--command", type=Path, default=COMMAND)
    parser.add_argument("--no-report", action="store_true")
    options = parser.parse_args()
    jobs = {job_of(trace): partial(repeated, trace) for trace in TRACES}
    jobs |= {f"random_{n}_streams": partial(at_random, 1000, n) for n in (1, 4)}

    with tempfile.TemporaryDirectory() as folder:
        file, page = Path(folder, "trace"), Path(folder, "report.html")
        print(f"{'':20} {'1M, s':>7} {'10M, s':>7} {'MiB':>5} {'report, s':>10} {'MiB':>5} MB")
        for job in options.jobs or jobs:
            row = f"{job:20}"
            for events in (1_000_000, 10_000_000):
                write_trace(jobs[job](), events, file)
                seconds, resident, _ = measure(options.command, "replay", file, "--backend", "sim")
                row += f" {seconds:7.2f}"
            row += f" {resident:5.0f}"
            if not options.no_report:
                seconds, resident, _ = measure(options.command, "report", file, "-o", page, runs=1)
                row += f" {seconds:10.1f} {resident:5.0f} {page.stat().st_size / 1e6:.1f}"
            print(row, flush=True)
        write_snapshot(TRACES[0], file)
        compare_snapshot(options.command, file)


if __name__ == "__main__":
    main()
