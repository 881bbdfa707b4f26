"""Runs PyTorch jobs on the GPU with each allocator in turn, and prints Markdown tables.

A job's first run in a process also loads and compiles kernels, which takes far longer, and varies
far more, than anything an allocator does. So each allocator keeps one process, they take turns, and
the first run is reported apart from the others. Expandable segments is there for its memory, and has
only that first run. Every run starts with an empty cache.
"""

import argparse
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from common import BENCH, BUILD, card, environment, print_table

ALLOCATORS = ["native", "snugalloc", "expandable"]
DEFAULT_JOBS = sorted(trace.name.split(".")[0] for trace in (BENCH / "traces").glob("*.csv.gz"))
Worker = subprocess.Popen[str]


def start(allocator: str, snugalloc: str) -> Worker:
    command = [sys.executable, str(BENCH / "workloads" / "worker.py")]
    if allocator == "snugalloc":
        command = [snugalloc, "run", "--", *command]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=environment(allocator), stdin=pipe, stdout=pipe, text=True)


def answer(worker: Worker) -> Any:
    assert worker.stdout
    return json.loads(worker.stdout.readline() or sys.exit("A worker failed; its error is above."))


def take_turns(workers: dict[str, Worker], job: str, rounds: int) -> dict[str, list[Any]]:
    names = list(workers)
    runs: dict[str, list[Any]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            print(job, file=workers[name].stdin, flush=True)
            runs[name].append(answer(workers[name]))
            print(name, runs[name][-1], file=sys.stderr, flush=True)
    return runs


def rows(job: str, runs: dict[str, list[Any]]) -> list[list[str]]:
    def spread(name: str, key: str, style: str) -> str:
        low, high = (format(pick(run[key] for run in runs[name]), style) for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    step = {name: median(run["step_ms"] for run in runs[name]) for name in runs}
    return [
        [
            job,
            name,
            spread(name, "last_value", ".6f"),
            spread(name, "step_ms", ".2f"),
            f"{step[name] / step['native'] - 1:+.2%}",
            spread(name, "device_mib", "d"),
        ]
        for name in runs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=DEFAULT_JOBS)
    parser.add_argument("--runs", type=int, default=4, help="after the first")
    parser.add_argument("--command", default=str(BUILD / "bin" / "snugalloc"))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run there")
    args = parser.parse_args()
    print(card())
    first_rows, later_rows, every_run = [], [], {}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start(name, args.command)) for name in ALLOCATORS}
        for worker in workers.values():
            answer(worker)
        timed = {name: workers[name] for name in ("native", "snugalloc")}
        for job in args.jobs:
            first, later = take_turns(workers, job, 1), take_turns(timed, job, args.runs)
            first_rows += rows(job, first)
            later_rows += rows(job, later) if args.runs else []
            every_run[job] = {name: first[name] + later.get(name, []) for name in first}
    if args.json:
        args.json.write_text(json.dumps(every_run))
    header = ["job", "allocator", "last value", "step, ms", "median against native", "device, MiB"]
    print_table("First run", header, first_rows)
    if args.runs:
        print_table(f"{args.runs} further runs", header, later_rows)


if __name__ == "__main__":
    main()
