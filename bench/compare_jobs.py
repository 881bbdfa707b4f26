"""Times whole PyTorch jobs where the allocator matters most, and prints a Markdown table.

They are bound by launches, run far ahead on several streams, or have little memory to spare.
"""

import argparse
import sys
from statistics import median
from typing import Any

from common import COMMAND, card, count, print_table
from compare_training import Worker, answer, started_workers

# Each job, with the multiples of its live peak to run it in. None is the whole card.
JOBS: dict[str, list[float | None]] = {
    "token_by_token": [None],
    "long_generate": [None],
    "streams_ahead": [None, 1.05],
    "prefetch_ahead": [None, 1.05],
    "bert_serve_streams": [None],
    "gpt2_train": [None, 1.02],
    "llama_lora": [None, 1.02],
}
HEADER = ["job", "memory", "allocator", "step, ms", "range", "median step, ms", "held over live"]


def run(worker: Worker, *request: object) -> Any:
    print(*request, file=worker.stdin, flush=True)
    return answer(worker)


def cells(runs: list[Any], peak: int) -> list[str]:
    if any("out_of_memory" in each for each in runs):
        return ["out of memory", "", "", ""]
    steps = [each["step_ms"] for each in runs]
    return [
        f"{median(steps):.2f}",
        f"{min(steps):.2f} to {max(steps):.2f}",
        f"{median(each['median_step_ms'] for each in runs):.2f}",
        f"{max(each['device_mib'] for each in runs) * 2**20 / peak:.3f}",
    ]


def measure(workers: dict[str, Worker], job: str, rounds: int) -> list[list[str]]:
    for worker in workers.values():
        print(job, file=worker.stdin, flush=True)
    # PyTorch's own figure counts the frees that wait for a stream too.
    peak = {name: answer(worker) for name, worker in workers.items()}["snugalloc"]["peak_live"]
    runs: dict[tuple[float | None, str], list[Any]] = {
        (ratio, name): [] for ratio in JOBS[job] for name in workers
    }
    for turn in range(rounds):
        for ratio, name in list(runs)[:: -1 if turn % 2 else 1]:
            done = runs[ratio, name]
            if done and "out_of_memory" in done[-1]:
                continue
            done.append(run(workers[name], job, int(ratio * peak) if ratio else ""))
            print(job, ratio, name, done[-1], file=sys.stderr, flush=True)
    return [
        [job, f"{ratio} x live" if ratio else "whole card", name, *cells(done, peak)]
        for (ratio, name), done in runs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--runs", type=count, default=3, help="after the first")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"no job {min(unknown)}; choose from {', '.join(JOBS)}")
    print(card())
    with started_workers(str(COMMAND)) as workers:
        for job in args.jobs:
            print_table(job, HEADER, measure(workers, job, args.runs))


if __name__ == "__main__":
    main()
