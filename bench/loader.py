#!/usr/bin/env python3
"""Compares the pinned memory of a DataLoader beside a busy GPU, on PyTorch's allocator and ours."""

import argparse
import json
import random
import subprocess
import sys
import time
from typing import Any

from common import COMMAND, card, count, environment, medians, print_table

MIB = 1 << 20
BATCHES = 100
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
        self._sizes = [dice.randint(least, most) for _ in range(BATCHES)]

    def __len__(self) -> int:
        return BATCHES

    def __getitem__(self, index: int) -> Any:
        import torch

        return torch.zeros(self._sizes[index], dtype=torch.uint8)


def train(job: str) -> dict[str, float]:
    """Each step computes for about 15 ms, and the host stays two steps ahead of the device."""
    import torch

    torch.cuda._sleep(1)
    copies, ends = torch.cuda.Stream(), []
    loader = torch.utils.data.DataLoader(Batches(*JOBS[job]), None, num_workers=4, pin_memory=True)
    start = time.perf_counter()
    for batch in loader:
        with torch.cuda.stream(copies):
            inputs = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(copies)
        inputs.record_stream(torch.cuda.current_stream())
        torch.cuda._sleep(30_000_000)
        ends.append(torch.cuda.current_stream().record_event())
        if len(ends) > 2:
            ends.pop(0).synchronize()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    held = torch.cuda.host_memory_stats()["allocated_bytes.peak"]
    return {"held": held / MIB, "step": seconds / BATCHES * 1e3}


def run(allocator: str, job: str) -> Any:
    prefix = [str(COMMAND), "run", "--"] if allocator == "snugalloc" else []
    command = [*prefix, sys.executable, __file__, "--job", job]
    return json.loads(subprocess.check_output(command, env=environment(allocator)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=1)
    parser.add_argument("--job", choices=JOBS, help="runs it once, in this process")
    args = parser.parse_args()
    if args.job:
        print(json.dumps(train(args.job)))
        return
    allocators, rows = ["snugalloc", "native"], []
    for job in JOBS:
        found = medians(allocators, args.runs, run, job)
        held = [f"{found[name]['held']:.0f}" for name in allocators]
        rows.append([job, *held, *(f"{found[name]['step']:.1f}" for name in allocators)])
    header = [f"{what}, {name}" for what in ("held MiB", "ms a step") for name in allocators]
    print_table(f"A DataLoader on {card()}", ["batch", *header], rows)


if __name__ == "__main__":
    main()
