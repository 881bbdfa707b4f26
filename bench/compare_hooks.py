"""Times CUDA's calls with the driver hooks and without, and prints Markdown tables.

Fresh processes take turns. Each figure is the median over them of the median batch of calls.
"""

import argparse
import json
import subprocess
import sys

from common import BUILD, COMMAND, card, count, environment, medians, print_table

PROGRAM = BUILD / "bin" / "snug_bench_hooked_calls"


def run(allocator: str) -> dict[str, float]:
    hooked = allocator == "hooked"
    prefix = [str(COMMAND), "run", "--all", "--summary", "--"] if hooked else []
    command = [*prefix, str(PROGRAM)]
    done = subprocess.run(command, env=environment(allocator), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"The {allocator} run failed with {done.returncode}:\n{done.stdout}{done.stderr}")
    figures: dict[str, float] = {}
    for line in done.stdout.splitlines():
        figures |= json.loads(line)
    reached = {bool(figures.pop("launches are hooked")), "the hooks served" in done.stderr}
    if reached != {hooked}:
        sys.exit(f"The {allocator} run was not {allocator}:\n{done.stdout}{done.stderr}")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=3)
    args = parser.parse_args()
    print(card())
    figures = medians(["native", "hooked"], args.runs, run)
    calls, added = [], []
    for name, native in figures["native"].items():
        hooked = figures["hooked"][name]
        if name.startswith("added"):
            added.append([name, f"{native:+.1f}", f"{hooked:+.1f}"])
        else:
            calls.append([name, f"{native:.0f}", f"{hooked:.0f}", f"{hooked / native:.3f}"])
    print_table(f"Nanoseconds, over {args.runs} runs", ["call", "native", "hooked", "ratio"], calls)
    title = "Nanoseconds more than the driver's own address, within one process"
    print_table(title, ["measure", "native, so noise", "hooked"], added)


if __name__ == "__main__":
    main()
