"""Runs PyTorch jobs on the GPU with each allocator in turn, and prints a Markdown table."""

import argparse
import sys
from collections import defaultdict
from statistics import median
from typing import Any

from common import BENCH, BUILD, card, print_table, run_json

ALLOCATORS = ["native", "snugalloc", "expandable"]


def run_once(workload: str, allocator: str) -> Any:
    command = [sys.executable, str(BENCH / "workloads" / "run.py"), workload]
    if allocator == "snugalloc":
        command += ["--pluggable", str(BUILD / "lib" / "libsnugalloc.so")]
    result = run_json(command, expandable=allocator == "expandable")
    print(allocator, result, file=sys.stderr, flush=True)
    return result


def spread(runs: list[Any], key: str, style: str) -> str:
    low, high = (format(pick(run[key] for run in runs), style) for pick in (min, max))
    return low if low == high else f"{low} to {high}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=["gpt2_train", "gnn_train", "llama_checkpointed"]
    )
    parser.add_argument("--runs", type=int, default=3, help="of each job with each allocator")
    args = parser.parse_args()

    print(card())
    rows = []
    for workload in args.workloads:
        runs = defaultdict(list)
        for _ in range(args.runs):
            for allocator in ALLOCATORS:
                runs[allocator].append(run_once(workload, allocator))
        step = {name: median(run["step_ms"] for run in runs[name]) for name in ALLOCATORS}
        rows += [
            [
                workload,
                name,
                spread(runs[name], "last_value", ".6f"),
                spread(runs[name], "step_ms", ".2f"),
                f"{step[name] / step['native'] - 1:+.2%}",
                spread(runs[name], "device_mib", "d"),
            ]
            for name in ALLOCATORS
        ]
    header = ["job", "allocator", "last loss", "step, ms", "median against native", "device, MiB"]
    print_table(f"{args.runs} runs of each", header, rows)


if __name__ == "__main__":
    main()
