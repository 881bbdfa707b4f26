"""Replays the traces in host memory against snugalloc and three mallocs. Needs no GPU."""

import argparse
import json
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path
from typing import Any

from common import BUILD, TRACES, count, environment, job_of, medians, print_figures

# Each with the library to preload, and its settings.
ALLOCATORS: dict[str, tuple[str | None, dict[str, str]]] = {
    "snugalloc": (None, {}),
    "glibc": (None, {}),
    "jemalloc": ("jemalloc", {}),
    "mimalloc": ("mimalloc", {}),
    # snugalloc asks for huge pages, which the others do only if told to.
    "glibc, huge": (None, {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}),
    "jemalloc, huge": ("jemalloc", {"MALLOC_CONF": "thp:always"}),
    "mimalloc, huge": ("mimalloc", {"MIMALLOC_LARGE_OS_PAGES": "1"}),
}


def run(allocator: str, trace: Path, peak_gib: int) -> Any:
    library, settings = ALLOCATORS[allocator]
    env = environment(allocator) | settings
    if library:
        env["LD_PRELOAD"] = find_library(library) or sys.exit(f"{library} is not installed")
    calls = "snugalloc" if allocator == "snugalloc" else "malloc"
    command = [str(BUILD / "bin" / "snug_bench_host"), calls, str(trace), str(peak_gib << 30)]
    return json.loads(subprocess.check_output(command, env=env))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="by default, those of bench/traces")
    parser.add_argument("--runs", type=count, default=1, help="figures are the median of this many")
    parser.add_argument("--peak", type=count, default=1, help="GiB to scale the live peak to")
    parser.add_argument("--allocators", nargs="+", choices=ALLOCATORS, default=list(ALLOCATORS))
    args = parser.parse_args()
    results = {
        job_of(trace): medians(args.allocators, args.runs, run, trace, args.peak)
        for trace in args.traces or TRACES
    }
    print_figures("Peak resident over peak live", results, "resident_ratio", ".3f")
    print_figures("Seconds", results, "seconds", ".2f")


if __name__ == "__main__":
    main()
