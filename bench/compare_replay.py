"""Measures snugalloc and its peers on the GPU, side by side, and prints Markdown tables."""

import argparse
import json
import math
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import (
    BUILD,
    TRACES,
    Figures,
    card,
    count,
    environment,
    job_of,
    medians,
    print_figures,
    print_table,
)

PROGRAM = BUILD / "bin" / "snug_bench_peers"
ALLOCATORS = ["snugalloc", "adapter", "pluggable", "native", "expandable", "async", "rmm"]
PARTS = ["replay", "fit", "threads"]
TABLES = [
    ("held_ratio", "Peak held over peak live, first pass", ".3f"),
    ("held_ratio_all_passes", "Peak held over peak live, all four passes", ".3f"),
    ("fits_in", "Least free memory that fits, over peak live", ".3f"),
    ("first_pass_ms", "First pass, ms", ".0f"),
    ("second_pass_ns", "Second pass, ns per call", ".0f"),
    ("warm_ns", "Best warm pass, ns per call", ".0f"),
    ("background_ms", "Processor time of other threads in all four passes, ms", ".1f"),
    ("driver_calls_after_step_5", "Driver calls after step 5 of the first pass", ".0f"),
]


def run(allocator: str, *arguments: str) -> Any:
    command = [str(PROGRAM), allocator, *arguments]
    # RMM logs each request that it fails, as it must when the memory is too small.
    done = subprocess.run(command, env=environment(allocator), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def measure_trace(trace: Path, allocators: list[str], parts: list[str], runs: int) -> Figures:
    figures: Figures = {name: {} for name in allocators}
    if "replay" in parts:
        figures = medians(allocators, runs, run, "replay", str(trace))
    for name in allocators if "fit" in parts else []:
        figures[name]["fits_in"] = run(name, "fit", str(trace))["fits_in"] or math.inf
    return figures


def measure_threads(allocator: str) -> dict[str, float]:
    by_sizes = run(allocator, "threads")
    return {f"{sizes}: {key}": x for sizes, each in by_sizes.items() for key, x in each.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="by default, those of bench/traces")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--allocators", nargs="+", choices=ALLOCATORS, default=ALLOCATORS)
    parser.add_argument("--runs", type=count, default=3, help="times are the median of this many")
    parser.add_argument("--json", type=Path, help="also writes the traces' figures, for plot.py")
    args = parser.parse_args()
    if not PROGRAM.exists():
        sys.exit(f"{PROGRAM} is missing; `make bench` builds it where CUDA and PyTorch are found")

    print(card())
    results = {
        job_of(trace): measure_trace(trace, args.allocators, args.parts, args.runs)
        for trace in args.traces or TRACES
    }
    for key, title, style in TABLES:
        print_figures(title, results, key, style)
    if args.json:
        args.json.write_text(json.dumps({"card": card(), "traces": results}, indent=1))
    if "threads" in args.parts:
        figures = medians(args.allocators, args.runs, measure_threads)
        keys = figures[args.allocators[0]]
        rows = [[key, *(f"{each[key]:.2f}" for each in figures.values())] for key in keys]
        print_table("Eight threads", ["sizes: measure", *args.allocators], rows)


if __name__ == "__main__":
    main()
