"""Times a PyTorch job from its command's start to its first result, with and without snugalloc.

It takes the `snugalloc` on the path, or else the build's. With --no-compiler, the job sees neither
a compiler nor a cached adapter, so it needs the portable wheel.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from statistics import median

from common import COMMAND, card, count, environment, print_table

JOB = """
import time, torch
torch.ones(1, device="cuda").item()
print(time.monotonic(), torch.cuda.get_allocator_backend())
"""


def seconds_to_start(allocator: str, no_compiler: bool) -> float:
    command = [sys.executable, "-c", JOB]
    if allocator == "snugalloc":
        command = [shutil.which("snugalloc") or str(COMMAND), "run", "--", *command]
    with tempfile.TemporaryDirectory() as empty:
        env = environment(allocator)
        if no_compiler:
            env |= {"PATH": empty, "CXX": "", "SNUGALLOC_CACHE_DIR": empty}
        start = time.monotonic()
        end, used = subprocess.check_output(command, env=env, text=True).split()
    assert used == allocator
    return float(end) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=9)
    parser.add_argument("--no-compiler", action="store_true")
    options = parser.parse_args()
    title = f"Seconds to the first result, on {card()}"
    times: dict[str, list[float]] = {"native": [], "snugalloc": []}
    for _ in range(options.runs + 1):
        for allocator, each in times.items():
            each.append(seconds_to_start(allocator, options.no_compiler))
    rows = [
        [allocator, f"{median(later):.2f}", f"{min(later):.2f} to {max(later):.2f}", f"{first:.2f}"]
        for allocator, (first, *later) in times.items()
    ]
    print_table(title, ["allocator", "median", "range", "the run before those"], rows)


if __name__ == "__main__":
    main()
