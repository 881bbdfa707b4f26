"""What recording costs on the GPU, and whether real jobs replay to their own peak."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH, BUILD, COMMAND, TRACES, card, count, environment, job_of, print_table

JOB = """
import sys, snugalloc, run
run.run_job(sys.argv[1], steps=3)
print(snugalloc.stats().all.live.peak)
"""


def warm_call(trace: Path, record: str | Path) -> float:
    env = environment("snugalloc") | {"SNUGALLOC_CONF": f"record:{record}"}
    command = [str(BUILD / "bin" / "snug_bench_peers"), "snugalloc", "replay", str(trace)]
    return float(json.loads(subprocess.check_output(command, env=env))["warm_ns"])


def cost(trace: Path, file: Path, runs: int) -> list[str]:
    """Off and on take turns."""
    pairs = []
    for _ in range(runs):
        file.unlink(missing_ok=True)
        pairs.append((warm_call(trace, "off"), warm_call(trace, file)))
    off, on = (statistics.median(each) for each in zip(*pairs, strict=True))
    return [f"{off:.0f}", f"{on:.0f}", f"{on - off:+.0f}"]


def peaks(job: str, file: Path) -> list[str]:
    command = [str(COMMAND), "run", "--record", str(file), "--", sys.executable, "-c", JOB, job]
    own = subprocess.check_output(command, cwd=BENCH / "workloads", text=True).split()[-1]
    replay = [str(COMMAND), "replay", str(file), "--json", "--backend", "cuda"]
    return [own, str(json.loads(subprocess.check_output(replay))["peak_live_bytes"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=count, default=3, help="times are the median of this many")
    parser.add_argument("--no-jobs", action="store_true", help="leaves out the real jobs")
    args = parser.parse_args()
    print(card())
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job.snug")
        for trace in TRACES:
            job = job_of(trace)
            live = [] if args.no_jobs else peaks(job, file)
            rows.append([job, *cost(trace, file, args.runs), *live])
    header = ["job", "off, ns", "recording, ns", "cost, ns", "job's peak live", "replay's"]
    print_table("Recording", header[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
