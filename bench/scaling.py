"""The fast path's instructions and host memory, by the number of live buffers. Needs no GPU."""

import re
import subprocess

from common import BUILD, print_table

PROGRAM = str(BUILD / "bin" / "snug_bench_scaling")
CALLS = 200_000


def instructions(live: int, calls: int) -> int:
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    command = [*tool, PROGRAM, str(live), str(calls)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return int(re.findall(r"I +refs: +([\d,]+)", log)[0].replace(",", ""))


def main() -> None:
    rows = []
    for live in (1_000, 1_000_000):
        per_call = (instructions(live, CALLS) - instructions(live, 0)) / CALLS
        per_block = subprocess.check_output([PROGRAM, str(live), "0"], text=True).strip()
        rows.append([f"{live:,}", f"{per_call:.0f}", per_block])
    print_table("The fast path", ["live", "instructions per call", "host bytes per block"], rows)


if __name__ == "__main__":
    main()
