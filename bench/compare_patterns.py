"""Replays the patterns on the GPU with snugalloc and expandable segments, and prints a table."""

import argparse
import tempfile
from pathlib import Path

from common import card, count, medians, print_table
from compare_replay import run
from patterns import PATTERNS, pattern

ALLOCATORS = ["snugalloc", "expandable"]
HEADER = ["pattern", "held over live", "expandable", "ms", "expandable"]


def measure(name: str, runs: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, f"{name}.csv")
        trace.write_text(pattern(name))
        figures = medians(ALLOCATORS, runs, run, "replay", str(trace)).values()
    held = [f"{each['held_ratio']:.3f}" for each in figures]
    return [name, *held, *(f"{each['first_pass_ms']:.0f}" for each in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=3, help="times are the median of this many")
    args = parser.parse_args()
    print(card())
    print_table("One pass of each pattern", HEADER, [measure(name, args.runs) for name in PATTERNS])


if __name__ == "__main__":
    main()
