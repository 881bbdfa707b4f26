"""Runs jobs a step at a time for bench/spilling.py. Requests and answers are lines of JSON."""

import faulthandler
import gc
import json
import os
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import torch
from jobs import Job
from long_batch import long_batch
from offload import generation, offload, prefill
from run import ALL_JOBS
from two_models import two_models
from worker import LIBRARIES

JOBS: dict[str, Callable[..., Job]] = {
    **{name: make for name, (make, _) in ALL_JOBS.items()},
    "long_batch": long_batch,
    "two_models": two_models,
    "offload_prefill": partial(offload, prefill),
    "offload_generation": partial(offload, generation),
}
TOTALS = ("moves", "moved_in_bytes", "moved_out_bytes", "moves_timed_out")
LEAST_FREE_HOST_MEMORY = 48 << 30

Answer = dict[str, Any]


class Meter:
    """The heap's figures, if this process is on snugalloc."""

    def __init__(self) -> None:
        on_snugalloc = torch.cuda.get_allocator_backend() == "snugalloc"
        self.package = import_module("snugalloc") if on_snugalloc else None
        self.last = self.package.stats() if self.package else None

    def read(self) -> Answer:
        """Peaks and totals are since the last reading."""
        if self.package is None:
            return {}
        now = self.package.stats()
        self.package.reset_peak()
        before, self.last = self.last, now
        return {
            "live": now.all.live.current,
            "live_peak": now.all.live.peak,
            "held": now.all.held.current,
            "spilled": now.spilled.current,
            "spilled_peak": now.spilled.peak,
            **{name: getattr(now, name) - getattr(before, name) for name in TOTALS},
        }


class Runner:
    def __init__(self) -> None:
        self.meter = Meter()
        self.job: Job = iter(())
        self.save_on_cpu = False
        self.first_shapes = random.getstate()

    def start(self, job: str, arguments: Answer, save_on_cpu: bool = False) -> Answer:
        random.seed(0)
        torch.manual_seed(0)
        idle = self.meter.read()
        began = time.perf_counter()
        self.job, self.save_on_cpu = JOBS[job](**arguments), save_on_cpu
        torch.cuda.synchronize()
        set_up = {"ms": (time.perf_counter() - began) * 1e3, **self.meter.read()}
        self.first_shapes = random.getstate()
        gc.collect()
        torch.cuda.empty_cache()
        return {"idle": idle, "set_up": set_up}

    def step(self, rewind: bool = False) -> Answer:
        """With `rewind`, the job's shapes start again from the first."""
        if rewind:
            random.setstate(self.first_shapes)
        began = time.perf_counter()
        saving = torch.autograd.graph.save_on_cpu
        with saving(pin_memory=True) if self.save_on_cpu else nullcontext():
            value = next(self.job)
        torch.cuda.synchronize()
        ms = (time.perf_counter() - began) * 1e3
        return {"ms": ms, "value": float(value), **self.meter.read()}

    def stop(self) -> Answer:
        self.job = iter(())
        gc.collect()
        torch.cuda.synchronize()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        # Pinning is slow, so save_on_cpu keeps its cache while the host can afford that.
        if os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < LEAST_FREE_HOST_MEMORY:
            torch._C._host_emptyCache()
        return {"after": self.meter.read()}


def serve(make_runner: Callable[[], Runner], libraries: list[str]) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints is no answer.
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    for library in libraries:
        import_module(library)
    torch.cuda.mem_get_info()  # Makes the context.
    runner = make_runner()
    gc.freeze()  # Otherwise each collection walks the libraries' objects.
    print(json.dumps({"allocator": torch.cuda.get_allocator_backend()}), file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(runner, request.pop("do"))(**request)
        except torch.OutOfMemoryError as error:
            answer = {"error": "out of memory", "message": str(error)}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": type(error).__name__, "message": str(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(Runner, LIBRARIES)
