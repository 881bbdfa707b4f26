"""Runs JAX training jobs on snugalloc and on JAX's own allocators, and prints a Markdown table.

Each run has a process of its own, and the GPU to itself. An unmeasured process compiles each job
first. The others load its kernels, so their losses can be compared. Memory is the driver's
figure for the process, the context included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

import pynvml

from common import BENCH, COMMAND, card, count, environment, print_table

JOBS = ["transformer", "resnet", "bucketed_gru"]
ON_DEMAND = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
ALLOCATORS = {
    "default": {},
    "snugalloc": {},
    "on_demand": ON_DEMAND,
    "cuda_async": ON_DEMAND | {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"},
    "platform": {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"},
}
SETTINGS = {
    # Results that repeat, from kernels that are quick to compile: cuBLAS's.
    "XLA_FLAGS": "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_enable_triton_gemm=false",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    # So that CUDA and NVML mean the same GPU.
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    "CUDA_VISIBLE_DEVICES": "0",
}
CACHE = "JAX_COMPILATION_CACHE_DIR"  # Set it to keep the kernels for the next time.
SAMPLE_SECONDS = 0.003

Worker = subprocess.Popen[str]
Run = dict[str, Any]  # Empty if it failed.


@contextmanager
def started(job: str, allocator: str, cache: str, *options: str) -> Iterator[Worker]:
    command = [sys.executable, str(BENCH / "workloads" / "jax_jobs.py"), job, *options]
    if allocator == "snugalloc":
        command = [str(COMMAND), "run", "--", *command]
    env = {key: value for key, value in environment(allocator).items() if key[:4] != "XLA_"}
    env |= SETTINGS | ALLOCATORS[allocator] | {CACHE: cache}
    if job != "resnet":  # Only convolutions need tuning to find a fast kernel.
        env["XLA_FLAGS"] += " --xla_gpu_autotune_level=0"
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def answer(worker: Worker) -> Any:
    assert worker.stdout
    return json.loads(worker.stdout.readline() or "{}")


def measure(worker: Worker, device: Any) -> Run:
    """Lets a waiting worker run. `platform` holds its peak only within a step, so this samples."""
    before = pynvml.nvmlDeviceGetMemoryInfo(device).used

    def used() -> Any:
        for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device):
            if process.pid == worker.pid and process.usedGpuMemory:
                return process.usedGpuMemory
        # The driver may not know a container's processes by their own numbers.
        return pynvml.nvmlDeviceGetMemoryInfo(device).used - before

    if worker.poll() is not None:
        return {}
    print(file=worker.stdin, flush=True)
    peak = 0
    with ThreadPoolExecutor(1) as reader:
        figures = reader.submit(answer, worker)
        try:
            while not figures.done():
                peak = max(peak, used())
                time.sleep(SAMPLE_SECONDS)
        except BaseException:
            worker.kill()  # Or the reader would wait for it.
            raise
    return {**figures.result(), "device_mib": peak >> 20} if worker.wait() == 0 else {}


def compare(jobs: list[str], allocators: list[str], rounds: int, steps: int) -> list[list[str]]:
    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByIndex(0)
    runs: dict[str, dict[str, list[Run]]] = {job: {name: [] for name in allocators} for job in jobs}
    with ExitStack() as stack:
        cache = os.environ.get(CACHE) or stack.enter_context(tempfile.TemporaryDirectory())
        compilers = [
            stack.enter_context(started(job, "on_demand", cache, "--steps=1")) for job in jobs
        ]
        for turn in range(rounds):
            # They import side by side, and all are done with that before any is timed.
            workers = {
                (job, name): stack.enter_context(
                    started(job, name, cache, "--wait", f"--steps={steps}")
                )
                for job in jobs
                for name in allocators[:: -1 if turn % 2 else 1]
            }
            for worker in workers.values():
                answer(worker)
            for compiler in compilers:
                compiler.wait()
            for (job, name), worker in workers.items():
                runs[job][name].append(measure(worker, device))
                print(job, name, runs[job][name][-1] or "failed", file=sys.stderr, flush=True)
    return [row for job in jobs for row in rows(job, runs[job])]


def rows(job: str, runs: dict[str, list[Run]]) -> Iterator[list[str]]:
    """Times are compared with those of the first allocator."""

    def spread(name: str, key: str, style: str) -> str:
        low, high = (format(pick(run[key] for run in runs[name]), style) for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    step = {
        name: median(run["step_ms"] for run in each) for name, each in runs.items() if all(each)
    }
    first = step.get(next(iter(runs)))
    for name in runs:
        if name not in step:
            yield [job, name, "failed", "", "", ""]
            continue
        if any(run["cache_misses"] for run in runs[name]):
            print(f"{job} compiled again on {name}: its figures may differ.", file=sys.stderr)
        yield [
            job,
            name,
            spread(name, "loss", ".8g"),
            spread(name, "step_ms", ".2f"),
            f"{step[name] / first - 1:+.2%}" if first else "",
            spread(name, "device_mib", "d"),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--allocators", nargs="+", choices=ALLOCATORS, default=list(ALLOCATORS))
    parser.add_argument("--runs", type=count, default=1)
    parser.add_argument("--steps", type=count, default=48, help="timed in each run")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"no job {min(unknown)}; choose from {', '.join(JOBS)}")
    jobs, allocators = list(dict.fromkeys(args.jobs)), list(dict.fromkeys(args.allocators))
    print(card())
    table = compare(jobs, allocators, args.runs, args.steps)
    header = ["job", "allocator", "last loss", "median step, ms", f"against {allocators[0]}"]
    print_table(f"Runs of {args.steps} steps: {args.runs}", [*header, "device, MiB"], table)
    if any("failed" in row for row in table):
        sys.exit("A run failed; its error is above.")


if __name__ == "__main__":
    main()
