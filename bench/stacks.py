"""What `run --stacks` costs: an allocation on the host; a tensor and a job's step on the GPU."""

import argparse
import json
import subprocess
import sys
from statistics import median

from common import BENCH, COMMAND, card, count, environment, print_table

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
import torch, run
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


def on_gpu(job: str, manner: str) -> list[float]:
    """The job's median step in ms, and a tensor and its free in ns."""
    prefix, history = MANNERS[manner]
    command = [*prefix, sys.executable, "-c", TIMER + JOB, job, history]
    env = environment("snugalloc" if prefix else "native")
    output = subprocess.check_output(command, cwd=BENCH / "workloads", env=env)
    return list(json.loads(output.splitlines()[-1]))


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
    runs = [{manner: on_gpu(args.job, manner) for manner in MANNERS} for _ in range(args.runs)]
    rows = []
    for manner in MANNERS:
        steps, tensors = zip(*(run[manner] for run in runs), strict=True)
        each = " ".join(f"{step:.2f}" for step in steps)
        rows.append([manner, f"{median(steps):.2f}", each, f"{median(tensors):.0f}"])
    header = ["allocator", "median step, ms", "each run", "a tensor under 40 frames, ns"]
    print_table(args.job, header, rows)


if __name__ == "__main__":
    main()
