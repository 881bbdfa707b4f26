"""The workers of bench/spilling.py and bench/neighbours.py, and a hold on the card's memory."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from statistics import median
from typing import Any

from common import BENCH, environment

PAGE = 2 << 20
SECONDS_TO_START = 240  # The first start compiles PyTorch's adapter.


class Card:
    """In this process, since the hooks would serve a worker's own ballast from its heap."""

    def __init__(self) -> None:
        self.driver = CDLL("libcuda.so.1")
        self.device, context = c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)
        self.pinned, self.pinned_size = c_void_p(), 0
        self.best_ms_per_byte = float("inf")

    def call(self, name: str, *arguments: object) -> None:
        if error := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with {error}")

    def close(self) -> None:
        self.call("cuDevicePrimaryCtxRelease_v2", self.device)

    def free_and_total(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    def free(self) -> int:
        return self.free_and_total()[0]

    @contextmanager
    def allocated(self, size: int) -> Iterator[c_uint64]:
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size + -size % PAGE))
        try:
            yield address
        finally:
            self.call("cuMemFree_v2", address)

    @contextmanager
    def filled_but_for(self, size: int) -> Iterator[int]:
        """Gives the bytes that are then free."""
        if self.free() <= size:
            raise RuntimeError(f"the card has less than {size >> 20} MiB free")
        with self.allocated(self.free() - size):
            yield self.free()

    def pin(self, size: int) -> None:
        if size <= self.pinned_size:
            return
        if self.pinned_size:
            self.pinned_size = 0
            self.call("cuMemFreeHost", self.pinned)
        self.call("cuMemHostAlloc", byref(self.pinned), c_size_t(size), 0)
        self.pinned_size = size

    def copy_ms(self, size: int) -> float:
        """The time of one copy from pinned memory to the device: the median of three.

        Some copies run at half speed on a shared machine, which would flatter a job. So it is never
        more than the best rate so far gives.
        """
        self.pin(size)
        times = []
        with self.allocated(size) as target:
            for _ in range(3):
                began = time.perf_counter()
                self.call("cuMemcpyHtoD_v2", target, self.pinned, c_size_t(size))
                self.call("cuCtxSynchronize")
                times.append((time.perf_counter() - began) * 1e3)
        self.best_ms_per_byte = min(self.best_ms_per_byte, median(times) / size)
        return self.best_ms_per_byte * size

    def both_ways_ms(self, size: int) -> float:
        """The same while as much goes the other way."""
        self.pin(2 * size)
        streams, times = [c_void_p(), c_void_p()], []
        for stream in streams:
            self.call("cuStreamCreate", byref(stream), 1)
        upper = c_void_p((self.pinned.value or 0) + size)
        with self.allocated(size) as target, self.allocated(size) as source:
            for _ in range(3):
                began = time.perf_counter()
                self.call("cuMemcpyHtoDAsync_v2", target, self.pinned, c_size_t(size), streams[0])
                self.call("cuMemcpyDtoHAsync_v2", upper, source, c_size_t(size), streams[1])
                self.call("cuCtxSynchronize")
                times.append((time.perf_counter() - began) * 1e3)
        for stream in streams:
            self.call("cuStreamDestroy_v2", stream)
        return median(times)


class Worker:
    """A process that runs jobs. If it dies or hangs, its answer is an error."""

    def __init__(self, prefix: list[str], program: Sequence[str] = ("spilling_worker.py",)) -> None:
        self.prefix = prefix
        self.program = [str(BENCH / "workloads" / program[0]), *program[1:]]
        self.env = environment("default") | {"PYTHONHASHSEED": "0"}
        self.stderr: int | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self.ready = self.broken = False
        self.warm: set[str] = set()  # The jobs whose kernels it has loaded.

    def launch(self) -> None:
        """Starts the process if there is none, without waiting for it."""
        if self.process or self.broken:
            return
        self.process = subprocess.Popen(
            [*self.prefix, sys.executable, *self.program],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.stderr,
            bufsize=0,
        )

    def await_launch(self) -> None:
        if self.process and not self.ready:
            allocator = self.answer(SECONDS_TO_START).get("allocator")
            self.ready = allocator == ("snugalloc" if self.prefix else "native")
            if not self.ready:
                print(f"The worker under {self.prefix} has allocator {allocator}", file=sys.stderr)
                self.broken = True
                self.kill()

    def send(self, do: str, **arguments: object) -> None:
        if self.process and self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.write(json.dumps({"do": do, **arguments}).encode() + b"\n")

    def answer(self, seconds: float) -> dict[str, Any]:
        if not self.process or not self.process.stdout:
            return {"error": "no worker"}
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.process.stdout], [], [], seconds)[0]:
                self.process.send_signal(signal.SIGUSR1)  # It prints its stacks.
                time.sleep(0.2)
                self.kill()
                return {"error": f"no answer in {seconds:g} s"}
            if not (more := os.read(self.process.stdout.fileno(), 1 << 16)):
                self.kill()
                return {"error": "the worker died"}
            line += more
        return dict(json.loads(line))

    def close(self) -> None:
        """Lets the process end by itself, which finishes its recording."""
        if self.process and self.process.stdin:
            self.process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
        self.process, self.ready, self.warm = None, False, set()


@contextmanager
def on_one_processor(workers: list[Worker]) -> Iterator[None]:
    """For workers that take turns, since processors differ in speed by more than is measured."""
    allowed = os.sched_getaffinity(0)
    processes = [os.getpid(), *(worker.process.pid for worker in workers if worker.process)]

    def allow(processors: set[int]) -> None:
        for process in processes:
            for thread in Path(f"/proc/{process}/task").glob("*"):
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread.name), processors)

    allow({max(allowed)})
    try:
        yield
    finally:
        allow(allowed)
