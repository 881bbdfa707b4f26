"""Runs PyTorch jobs on the GPU with each allocator in turn, and prints Markdown tables.

A job's first run in a process also loads and compiles kernels, which takes far longer, and varies
far more, than anything an allocator does. So each allocator keeps one process, they take turns, and
the first run is reported apart from the others. Every run starts with an empty cache.
"""

import argparse
import json
import subprocess
import sys
from contextlib import ExitStack
from statistics import median
from typing import Any

from common import BENCH, BUILD, card, environment, print_table

ALLOCATORS = ["native", "snugalloc", "expandable"]
DEFAULT_JOBS = ["gpt2_train", "gnn_train", "llama_checkpointed"]
Worker = subprocess.Popen[str]


def start(allocator: str) -> Worker:
    command = [sys.executable, str(BENCH / "workloads" / "worker.py")]
    if allocator == "snugalloc":
        command.append(str(BUILD / "lib" / "libsnugalloc.so"))
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=environment(allocator), stdin=pipe, stdout=pipe, text=True)


def answer(worker: Worker) -> Any:
    assert worker.stdout
    return json.loads(worker.stdout.readline() or sys.exit("A worker failed; its error is above."))


def take_turns(workers: dict[str, Worker], job: str, rounds: int) -> dict[str, list[Any]]:
    runs: dict[str, list[Any]] = {name: [] for name in ALLOCATORS}
    for turn in range(rounds):
        first = turn % len(ALLOCATORS)
        for name in ALLOCATORS[first:] + ALLOCATORS[:first]:
            print(job, file=workers[name].stdin, flush=True)
            runs[name].append(answer(workers[name]))
            print(name, runs[name][-1], file=sys.stderr, flush=True)
    return runs


def rows(job: str, runs: dict[str, list[Any]]) -> list[list[str]]:
    def spread(name: str, key: str, style: str) -> str:
        low, high = (format(pick(run[key] for run in runs[name]), style) for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    step = {name: median(run["step_ms"] for run in runs[name]) for name in ALLOCATORS}
    return [
        [
            job,
            name,
            spread(name, "last_value", ".6f"),
            spread(name, "step_ms", ".2f"),
            f"{step[name] / step['native'] - 1:+.2%}",
            spread(name, "device_mib", "d"),
        ]
        for name in ALLOCATORS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=DEFAULT_JOBS)
    parser.add_argument("--runs", type=int, default=4, help="after the first")
    args = parser.parse_args()

    print(card())
    first_rows, later_rows = [], []
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start(name)) for name in ALLOCATORS}
        for worker in workers.values():
            answer(worker)
        for job in args.jobs:
            first_rows += rows(job, take_turns(workers, job, 1))
            later_rows += rows(job, take_turns(workers, job, args.runs))
    header = ["job", "allocator", "last loss", "step, ms", "median against native", "device, MiB"]
    print_table("First run", header, first_rows)
    print_table(f"{args.runs} further runs", header, later_rows)


if __name__ == "__main__":
    main()
