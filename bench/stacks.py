"""What `run --stacks` costs: an allocation on the host, and a job's step on the GPU."""

import argparse
import json
import subprocess
import sys
from statistics import median

from common import BENCH, COMMAND, card, count, environment, print_table

CALLS = """
import sys, time, snugalloc

def at_depth(depth):
    if depth > 1:
        return at_depth(depth - 1)
    times = []
    for _ in range(15):
        start = time.perf_counter()
        for _ in range(10_000):
            snugalloc.Buffer(1000)
        times.append(time.perf_counter() - start)
    return min(times) * 1e5

print(at_depth(int(sys.argv[1])))
"""

JOB = """
import json, sys, torch, run
if sys.argv[2] == "history":
    torch.cuda.memory._record_memory_history(stacks="python")
print(json.dumps(run.run_job(sys.argv[1], steps=60)[0]))
"""

RUN = [str(COMMAND), "run"]
MANNERS = {
    "snugalloc": ([*RUN, "--"], ""),
    "snugalloc, with stacks": ([*RUN, "--stacks", "--"], ""),
    "PyTorch": ([], ""),
    "PyTorch, with history": ([], "history"),
}


def call_ns(depth: int, *options: str) -> str:
    command = [*RUN, *options, "--", sys.executable, "-c", CALLS, str(depth)]
    env = environment("snugalloc") | {"SNUGALLOC_CONF": "backend:host"}
    return f"{float(subprocess.check_output(command, env=env)):.0f}"


def step_ms(job: str, manner: str) -> float:
    prefix, history = MANNERS[manner]
    command = [*prefix, sys.executable, "-c", JOB, job, history]
    env = environment("snugalloc" if prefix else "native")
    output = subprocess.check_output(command, cwd=BENCH / "workloads", env=env)
    return float(json.loads(output.splitlines()[-1])["median_step_ms"])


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
    runs = [{manner: step_ms(args.job, manner) for manner in MANNERS} for _ in range(args.runs)]
    rows = [[manner, f"{median(run[manner] for run in runs):.2f}"] for manner in MANNERS]
    print_table(args.job, ["allocator", "median step, ms"], rows)


if __name__ == "__main__":
    main()
