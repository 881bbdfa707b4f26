"""Runs PyTorch jobs on the GPU with each allocator in turn, and prints a Markdown table.

A job's first run in a process also loads and compiles kernels, which takes far longer, and varies
far more, than anything an allocator does. So each allocator keeps one process, and the first run is
not measured. Every run starts with an empty cache. Expandable segments is there for its memory,
which one run tells.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

from common import BENCH, COMMAND, TRACES, card, count, environment, job_of, print_table

ALLOCATORS = ["native", "snugalloc", "expandable"]
JOBS = [job_of(trace) for trace in TRACES]
HEADER = ["job", "allocator", "last value", "step, ms", "median against native", "device, MiB"]

Worker = subprocess.Popen[str]
Runs = dict[str, list[dict[str, Any]]]


def start(allocator: str, snugalloc: str) -> Worker:
    command = [sys.executable, str(BENCH / "workloads" / "worker.py")]
    if allocator == "snugalloc":
        command = [snugalloc, "run", "--", *command]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=environment(allocator), stdin=pipe, stdout=pipe, text=True)


def answer(worker: Worker) -> Any:
    assert worker.stdout
    return json.loads(worker.stdout.readline() or sys.exit("A worker failed; its error is above."))


@contextmanager
def started_workers(snugalloc: str) -> Iterator[dict[str, Worker]]:
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start(name, snugalloc)) for name in ALLOCATORS}
        for worker in workers.values():
            stack.callback(worker.kill)
            answer(worker)
        yield workers


def measure(workers: dict[str, Worker], job: str, rounds: int) -> Runs:
    # All at once, since it is mostly the host's work.
    for worker in workers.values():
        print(job, file=worker.stdin, flush=True)
    for worker in workers.values():
        answer(worker)
    runs: Runs = {name: [] for name in ALLOCATORS}
    timed = ALLOCATORS[:2]
    turns = [name for turn in range(rounds) for name in (timed[::-1] if turn % 2 else timed)]
    for name in [*turns, "expandable"]:
        print(job, file=workers[name].stdin, flush=True)
        runs[name].append(answer(workers[name]))
        print(name, runs[name][-1], file=sys.stderr, flush=True)
    return runs


def rows(job: str, runs: Runs) -> list[list[str]]:
    def spread(name: str, key: str, style: str) -> str:
        low, high = (format(pick(run[key] for run in runs[name]), style) for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    step = {name: median(run["step_ms"] for run in runs[name]) for name in ALLOCATORS}
    return [
        [
            job,
            name,
            spread(name, "last_value", ".8g"),
            spread(name, "step_ms", ".2f"),
            f"{step[name] / step['native'] - 1:+.2%}",
            spread(name, "device_mib", "d"),
        ]
        for name in ALLOCATORS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--runs", type=count, default=3, help="after the first")
    args = parser.parse_args()
    print(card())
    with started_workers(str(COMMAND)) as workers:
        table = [row for job in args.jobs for row in rows(job, measure(workers, job, args.runs))]
    print_table(f"{args.runs} runs, after a first", HEADER, table)


if __name__ == "__main__":
    main()
