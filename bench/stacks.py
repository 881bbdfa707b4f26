"""What `run --stacks` costs: an allocation on the host; a tensor and a job's step on the GPU."""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from statistics import median

from common import BENCH, COMMAND, card, count, environment, print_table
from compare_training import Worker, answer

TIMER = """
import json, sys, time

def ns_at_depth(depth, make, *arguments, **options):
    if depth > 1:
        return ns_at_depth(depth - 1, make, *arguments, **options)
    times = []
    for _ in range(15):
        start = time.perf_counter()
        for _ in range(10_000):
            make(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times) * 1e5
"""

CALLS = """
import snugalloc
print(ns_at_depth(int(sys.argv[1]), snugalloc.Buffer, 1000))
"""

JOB = """
import torch, run, worker
worker.import_libraries()
print("{}", flush=True)
input()
if sys.argv[2] == "history":
    torch.cuda.memory._record_memory_history(stacks="python")
step_ms = run.run_job(sys.argv[1], steps=60)[0]["median_step_ms"]
print(json.dumps([step_ms, ns_at_depth(40, torch.empty, 1000, device="cuda")]))
"""

RUN = [str(COMMAND), "run"]
MANNERS = {
    "snugalloc": ([*RUN, "--"], ""),
    "snugalloc, with stacks": ([*RUN, "--stacks", "--"], ""),
    "PyTorch": ([], ""),
    "PyTorch, with history": ([], "history"),
}


def call_ns(depth: int, *options: str) -> str:
    command = [*RUN, *options, "--", sys.executable, "-c", TIMER + CALLS, str(depth)]
    env = environment("snugalloc") | {"SNUGALLOC_CONF": "backend:host"}
    return f"{float(subprocess.check_output(command, env=env)):.0f}"


def start(job: str, manner: str) -> Worker:
    prefix, history = MANNERS[manner]
    command = [*prefix, sys.executable, "-c", TIMER + JOB, job, history]
    env = environment("snugalloc" if prefix else "native")
    folder, pipe = BENCH / "workloads", subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True)


def on_gpu(job: str, runs: int) -> dict[str, list[list[float]]]:
    """For each run, the job's median step in ms, and a tensor and its free in ns.

    Each has a process of its own. They import side by side, and then have the machine in turn.
    """
    figures: dict[str, list[list[float]]] = {manner: [] for manner in MANNERS}
    with ExitStack() as stack:
        workers = [(each, stack.enter_context(start(job, each))) for each in [*MANNERS] * runs]
        for _, worker in workers:
            stack.callback(worker.kill)
        for _, worker in workers:
            answer(worker)
        for manner, worker in workers:
            print(file=worker.stdin, flush=True)
            figures[manner].append(answer(worker))
            if worker.wait() != 0:
                sys.exit("A worker failed; its error is above.")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", help="also times this job, such as gpt2_train, on the GPU")
    parser.add_argument("--runs", type=count, default=3, help="of the job, in turns")
    args = parser.parse_args()
    rows = [[str(depth), call_ns(depth), call_ns(depth, "--stacks")] for depth in (4, 40)]
    print_table("A buffer and its free", ["Python frames", "off, ns", "stacks, ns"], rows)
    if args.job is None:
        return
    print(card())
    rows = []
    for manner, runs in on_gpu(args.job, args.runs).items():
        steps, tensors = zip(*runs, strict=True)
        each = " ".join(f"{step:.2f}" for step in steps)
        rows.append([manner, f"{median(steps):.2f}", each, f"{median(tensors):.0f}"])
    header = ["allocator", "median step, ms", "each run", "a tensor under 40 frames, ns"]
    print_table(args.job, header, rows)


if __name__ == "__main__":
    main()
