"""Sets up each job in JOBS and runs a step, while the hooks and PyTorch's profiler count its work.

No job launches a graph, which the hooks would count once and the profiler by its nodes.
"""

import ctypes
import gc
import json
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

import torch
from jobs import JOBS

KINDS = ["kernel", "gpu_memcpy", "gpu_memset"]  # The profiler's names, in the order of the counts.


class Table(ctypes.Structure):
    """The start of the one in src/hooks/table.hpp."""

    _fields_ = (("counting", ctypes.c_uint64), ("seen", ctypes.c_uint64 * len(KINDS)))


def count_work(table, job):
    random.seed(0)
    torch.manual_seed(0)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        before = list(table.seen)
        next(JOBS[job][0]())
        torch.cuda.synchronize()
        seen = [now - then for now, then in zip(table.seen, before, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        profile.export_chrome_trace(str(trace))
        events = json.loads(trace.read_bytes())["traceEvents"]
    kinds = Counter(event.get("cat") for event in events)
    calls = Counter(e["name"] for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver"))
    words = ("Launch", "Memcpy", "Memset")
    return {
        "hooks": dict(zip(KINDS, seen, strict=True)),
        "profiler": {kind: kinds[kind] for kind in KINDS},
        "calls": {name: n for name, n in calls.items() if any(word in name for word in words)},
    }


def main():
    table = Table.in_dll(ctypes.CDLL(None), "snug_hooks_table")
    table.counting = 1
    torch.cuda.synchronize()
    results = {}
    for job in os.environ["JOBS"].split():
        results[job] = count_work(table, job)
        gc.collect()
        torch.cuda.empty_cache()
    print(json.dumps(results))


main()
