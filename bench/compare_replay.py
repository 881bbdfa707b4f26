"""Replays traces on the GPU against snugalloc and its peers, and prints Markdown tables."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from common import BENCH, BUILD, card, environment, print_table

PROGRAM = BUILD / "bin" / "snug_bench_peers"
# Column name, and the allocator's name in snug_bench_peers.
ALLOCATORS = {
    "snugalloc": "snugalloc",
    "pluggable": "pluggable",
    "native": "torch",
    "expandable": "torch",
    "async": "async",
}
MEASURES = [
    ("held_ratio", "Peak held over peak live, first pass", ".3f"),
    ("held_ratio_all_passes", "Peak held over peak live, all four passes", ".3f"),
    ("first_pass_ms", "First pass, ms", ".0f"),
    ("second_pass_ns", "Second pass, ns per call", ".0f"),
    ("warm_ns", "Best warm pass, ns per call", ".0f"),
]


def measure(trace: Path, column: str) -> Any:
    command = [str(PROGRAM), ALLOCATORS[column], str(trace)]
    return json.loads(subprocess.check_output(command, env=environment(column)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="by default, all of bench/traces")
    traces = parser.parse_args().traces or sorted((BENCH / "traces").glob("*.csv.gz"))
    if not PROGRAM.exists():
        sys.exit(f"{PROGRAM} is missing; `make bench` builds it where CUDA and PyTorch are found")

    print(card())
    results = {trace: [measure(trace, column) for column in ALLOCATORS] for trace in traces}
    for key, title, style in MEASURES:
        figures = {t.name.split(".")[0]: [r[key] for r in row] for t, row in results.items()}
        figures["geometric mean"] = [geometric_mean(c) for c in zip(*figures.values(), strict=True)]
        rows = [[name, *(format(x, style) for x in row)] for name, row in figures.items()]
        print_table(title, ["trace", *ALLOCATORS], rows)


if __name__ == "__main__":
    main()
