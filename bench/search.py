"""Looks among random mixes for the jobs on which `paged` does worst against `segments`.

It needs no GPU. `mixes.py SEED` prints the trace of any job that it names.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from common import COMMAND, count, print_table
from mixes import mix

PAGE = 2 << 20


@dataclass
class Ratios:
    """Of `paged` over `segments`."""

    held: float
    least_that_fits: float
    driver_calls: float


def replay(trace: Path, strategy: str, capacity: int | None = None, command: Path = COMMAND) -> Any:
    options = ["--backend", "sim", "--strategy", strategy, "--json"]
    options += ["--capacity", str(capacity)] if capacity else []
    done = subprocess.run([command, "replay", trace, *options], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def least_that_fits(trace: Path, strategy: str, live: int, command: Path = COMMAND) -> int:
    """To within 0.2%. It is far quicker than `snugalloc fit`, which also looks below a failure."""

    def fits(pages: int) -> bool:
        return not replay(trace, strategy, pages * PAGE, command)["out_of_memory"]

    low = (live - 1) // PAGE
    stride = low // 100 + 1
    while not fits(low + stride):
        low, stride = low + stride, 2 * stride
    high = low + stride
    while high - low > max(1, low // 500):
        middle = (low + high) // 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high * PAGE


def compare(text: str) -> Ratios:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "mix.csv")
        trace.write_text(text)
        ours, theirs = (replay(trace, name) for name in ("paged", "segments"))
        live = ours["peak_live_bytes"]
        return Ratios(
            held=ours["peak_held_bytes"] / theirs["peak_held_bytes"],
            least_that_fits=least_that_fits(trace, "paged", live)
            / least_that_fits(trace, "segments", live),
            driver_calls=ours["driver_calls"] / theirs["driver_calls"],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--mixes", type=count, default=200)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each job's length")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.mixes)
    found = {seed: vars(compare(mix(seed, args.scale))) for seed in seeds}
    rows = []
    for measure in found[args.first]:
        ratios = sorted(((each[measure], seed) for seed, each in found.items()), reverse=True)
        mean = geometric_mean(ratio for ratio, _ in ratios)
        worst = ", ".join(f"{ratio:.3f} ({seed})" for ratio, seed in ratios[:3])
        rows.append([measure.replace("_", " "), f"{mean:.3f}", worst])
    print_table("`paged` over `segments`", ["measure", "geometric mean", "worst (seed)"], rows)


if __name__ == "__main__":
    main()
