"""Runs one PyTorch job: times it, or records its allocations as a trace."""

import argparse
import gzip
import json
import random
import statistics
import time
from itertools import islice, pairwise
from typing import Any

import torch
from jobs import JOBS
from timing_jobs import TIMING_JOBS
from untuned_jobs import UNTUNED_JOBS

ALL_JOBS = JOBS | TIMING_JOBS | UNTUNED_JOBS


def write_trace(path: str, events: list[dict[str, Any]], step_ends_us: list[float]) -> None:
    ids: dict[int, int] = {}
    streams = {0: 0}
    next_id = 0
    marks = list(step_ends_us)
    with gzip.open(path, "wt") as out:
        out.write("action,id,size,stream\n")
        for event in events:
            while marks and event["time_us"] > marks[0]:
                marks.pop(0)
                out.write("step,,,\n")
            if event["action"] == "alloc":
                ids[event["addr"]] = next_id
                stream = streams.setdefault(event["stream"], len(streams))
                out.write(f"alloc,{next_id},{event['size']},{stream}\n")
                next_id += 1
            elif event["action"] == "free_completed":
                stream = streams[event["stream"]]
                out.write(f"free,{ids.pop(event['addr'])},{event['size']},{stream}\n")


def use_pluggable(library: str) -> None:
    memory = torch.cuda.memory
    memory.change_current_allocator(
        memory.CUDAPluggableAllocator(library, "snug_torch_malloc", "snug_torch_free")
    )


def run_job(name: str, steps: int | None = None) -> tuple[dict[str, Any], list[float]]:
    """Returns the job's figures, and the time at which each step ended."""
    make, default_steps = ALL_JOBS[name]
    random.seed(0)
    torch.manual_seed(0)
    least_free = free_before = torch.cuda.mem_get_info()[0]
    step_ends_us = []
    for value in islice(make(), steps or default_steps):
        torch.cuda.synchronize()
        step_ends_us.append(time.time() * 1e6)
        least_free = min(least_free, torch.cuda.mem_get_info()[0])
        last_value = value
    step_us = (step_ends_us[-1] - step_ends_us[0]) / (len(step_ends_us) - 1)
    figures = {
        "workload": name,
        "allocator": torch.cuda.get_allocator_backend(),
        "last_value": float(last_value),
        "step_ms": round(step_us / 1e3, 3),
        "median_step_ms": statistics.median(b - a for a, b in pairwise(step_ends_us)) / 1e3,
        "device_mib": (free_before - least_free) >> 20,
    }
    return figures, step_ends_us


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sorted(ALL_JOBS))
    parser.add_argument("--steps", type=int)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--trace", metavar="OUT.csv.gz")
    mode.add_argument("--snapshot", metavar="OUT.pickle")
    mode.add_argument("--pluggable", metavar="LIBRARY", help="run on this libsnugalloc.so")
    args = parser.parse_args()
    if args.steps is not None and args.steps < 2:
        parser.error("--steps must be 2 or more, since the first step is not timed")

    memory = torch.cuda.memory
    if args.pluggable:
        use_pluggable(args.pluggable)
    elif args.snapshot:
        memory._record_memory_history(stacks="python")
    elif args.trace:
        memory._record_memory_history(context=None, max_entries=10**7)
    figures, step_ends_us = run_job(args.name, args.steps)
    if args.snapshot:
        memory._dump_snapshot(args.snapshot)
    if args.trace:
        write_trace(args.trace, memory._snapshot()["device_traces"][0], step_ends_us)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
