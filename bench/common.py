"""What the comparison scripts share."""

import argparse
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
COMMAND = BUILD / "bin" / "snugalloc"
TRACES = sorted(BENCH.glob("traces/*.csv.gz"))

Figures = dict[str, dict[str, float]]  # By allocator and key.


def job_of(trace: Path) -> str:
    return trace.name.split(".")[0]


def count(text: str) -> int:
    """The type of an option such as --runs."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def environment(allocator: str) -> dict[str, str]:
    """Leaves every allocator at its defaults, unless it is "expandable".

    Each call gives a new neighbourhood, so that compared processes do not take each other's cache.
    """
    settings = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "SNUGALLOC_CONF")
    env = {key: value for key, value in os.environ.items() if key not in settings}
    env["SNUGALLOC_NEIGHBOURHOOD"] = secrets.token_hex(6)
    if allocator == "expandable":
        env["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    return env


def card() -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"This benchmark needs an NVIDIA GPU: {error}")
    return done.stdout.strip().replace(", ", ", driver ")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)


def medians(allocators: list[str], runs: int, run: Callable[..., Any], *arguments: Any) -> Figures:
    """Calls `run(allocator, *arguments)` for each allocator in turn, `runs` times over."""
    rounds = [{name: run(name, *arguments) for name in allocators} for _ in range(runs)]
    return {
        name: {key: median(each[name][key] for each in rounds) for key in rounds[0][name]}
        for name in allocators
    }


def print_figures(title: str, by_trace: dict[str, Figures], key: str, style: str) -> None:
    """A row for each trace and a column for each allocator that has the key, if any does."""
    columns = [name for name, each in next(iter(by_trace.values())).items() if key in each]
    if not columns:
        return
    table = {trace: [each[name][key] for name in columns] for trace, each in by_trace.items()}
    if all(x > 0 for row in table.values() for x in row):
        table["geometric mean"] = list(map(geometric_mean, zip(*table.values(), strict=True)))
    rows = [[name, *(format(x, style) for x in row)] for name, row in table.items()]
    print_table(title, ["trace", *columns], rows)
