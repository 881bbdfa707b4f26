#!/usr/bin/env python3
"""Compares the pinned memory of a DataLoader beside a busy GPU, on PyTorch's allocator and ours."""

import argparse
import json
import random
import subprocess
import sys
import time
from statistics import median
from typing import Any

from common import COMMAND, card, count, environment, print_table

MIB = 1 << 20
BATCHES = 100
LATER_BATCHES = 12  # More than the workers fetch ahead.
# The least and the most bytes of a batch.
JOBS = {
    "18.4 MiB": (19_267_584, 19_267_584),
    "32 MiB": (32 * MIB, 32 * MIB),
    "17 to 30 MiB": (17 * MIB, 30 * MIB),
    "2 to 40 MiB": (2 * MIB, 40 * MIB),
}


class Batches:
    def __init__(self, least: int, most: int) -> None:
        dice = random.Random(1)
        self._sizes = [dice.randint(least, most) for _ in range(len(self))]

    def __len__(self) -> int:
        return BATCHES + LATER_BATCHES

    def __getitem__(self, index: int) -> Any:
        import torch

        return torch.zeros(self._sizes[index], dtype=torch.uint8)


def train(job: str) -> dict[str, float]:
    """Each step computes for about 15 ms, and the host stays two steps ahead of the device.

    How many batches are in flight depends on timing, until the job stalls, as for a checkpoint, and
    the loader fills its queue.
    """
    import torch

    def held() -> Any:
        return torch.cuda.host_memory_stats()["allocated_bytes.peak"] / MIB

    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    torch._C._host_emptyCache()
    torch.cuda.reset_peak_host_memory_stats()
    copies, ends = torch.cuda.Stream(), []
    loader = torch.utils.data.DataLoader(Batches(*JOBS[job]), None, num_workers=4, pin_memory=True)
    start = time.perf_counter()
    for step, batch in enumerate(loader, 1):
        with torch.cuda.stream(copies):
            inputs = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(copies)
        inputs.record_stream(torch.cuda.current_stream())
        torch.cuda._sleep(30_000_000)
        ends.append(torch.cuda.current_stream().record_event())
        if len(ends) > 2:
            ends.pop(0).synchronize()
        if step == BATCHES:
            torch.cuda.synchronize()
            figures = {"step": (time.perf_counter() - start) / BATCHES * 1e3, "held": held()}
            torch.cuda._sleep(600_000_000)
            torch.cuda.synchronize()
    return figures | {"full": held()}


def run(allocator: str) -> Any:
    prefix = [str(COMMAND), "run", "--"] if allocator == "snugalloc" else []
    command = [*prefix, sys.executable, __file__, "--here"]
    return json.loads(subprocess.check_output(command, env=environment(allocator)))


def spread(runs: list[Any], job: str, key: str, style: str) -> str:
    values = [each[job][key] for each in runs]
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=5, help="the allocators take turns")
    parser.add_argument("--here", action="store_true", help="prints this process's figures as JSON")
    args = parser.parse_args()
    if args.here:
        print(json.dumps({job: train(job) for job in JOBS}))
        return
    found: dict[str, list[Any]] = {"snugalloc": [], "native": []}
    for turn in range(args.runs):
        for name in list(found)[:: -1 if turn % 2 else 1]:
            found[name].append(run(name))
    measures = {
        "held MiB": ("held", ".0f"),
        "after a stall": ("full", ".0f"),
        "ms a step": ("step", ".1f"),
    }
    header = [f"{what}, {name}" for what in measures for name in found]
    rows = [
        [job, *(spread(each, job, *how) for how in measures.values() for each in found.values())]
        for job in JOBS
    ]
    print_table(f"A DataLoader on {card()}", ["batch", *header], rows)


if __name__ == "__main__":
    main()
