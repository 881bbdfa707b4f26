"""Measures PyTorch jobs that are larger than the free memory, and prints Markdown tables.

Room is the device memory that is free as a job starts, over the job's live peak. This process holds
the rest of the card. It takes that only after the worker has run the job once, so the context, the
kernels and the libraries' handles are not part of the room; a job in a fresh process needs those
too. The live peak is of the steps that are run, on snugalloc with the whole card.

A crossing is the time of one pinned copy to the device of the live peak less the free memory.

Three workers live throughout: native PyTorch, snugalloc, and snugalloc with --spill. Each run
starts with an empty device cache and the same seeds. A worker that fails or hangs is replaced.

In `fits` and `long_batch` two workers take the same steps in turns on one processor, and the change
in a step's time has a confidence interval. Two processes can differ for their whole lives, so
`fits` starts several couples of its own.
"""

import argparse
import json
import signal
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path

from common import COMMAND, TRACES, card, count, job_of
from spilling_rig import Worker
from spilling_runs import FIRST_STEPS, Bench, live_peak, weight_bytes
from spilling_tables import TABLES, TRAINING, plot

EIGHT_JOBS = [job_of(trace) for trace in TRACES]
FITTING_JOBS = [*EIGHT_JOBS, "token_by_token"]
HALF_ROOM_JOBS = ["gpt2_train", "llama_lora"]
CURVE = [1.05, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5]


def in_room(bench: Bench, job: str, room: float, peers: bool) -> None:
    free = int(room * live_peak(bench.whole_card(job)))
    bench.short(job, "spill", f"room {room:g}", free)
    if peers and job in TRAINING:
        bench.short(job, "save_on_cpu", f"room {room:g}", free)


def long_batch(bench: Bench, peers: bool, seconds: float) -> None:
    free, case = live_peak(bench.whole_card("long_batch")) // 2, "half the peak"
    bench.long_batches(free, seconds)
    bench.short("long_batch", "spill", case, free)  # With native's batches, for its results.
    if peers:
        bench.short("long_batch", "native", case, free)


def two_models(bench: Bench) -> None:
    resident = bench.whole_card("two_models")
    one_model = live_peak(resident) - weight_bytes(resident) // 2
    bench.short("two_models", "spill", "70% each", int(one_model / 0.7))


def offload(bench: Bench, job: str, peers: bool) -> None:
    resident = bench.whole_card(job)
    free, case = int(weight_bytes(resident) / 1.3), "weights of 1.3"
    bench.short(job, "spill", case, free)
    # Accelerate's budget is for weights alone. It gets what the activations leave, less a margin.
    activations = live_peak(resident) - weight_bytes(resident)
    for margin in [128 << 20, 768 << 20] if peers else []:
        run = bench.short(job, "accelerate", case, free, budget=free - activations - margin)
        if run["outcome"] != "out of memory":
            break


def measurements(
    part: str, bench: Bench, args: argparse.Namespace
) -> Generator[Callable[[], object], None, None]:
    """Each can fail without the others."""
    peers = not args.no_peers
    if part == "fits":
        with bench.fresh_couples(args.couples) as couples:
            for job in args.jobs or EIGHT_JOBS:
                yield partial(bench.fits, job, couples, args.seconds)
    elif part == "room":
        for job in args.jobs or EIGHT_JOBS:
            for room in args.rooms or [0.8]:
                yield partial(in_room, bench, job, room, peers)
            if not args.rooms and job in HALF_ROOM_JOBS:
                yield partial(in_room, bench, job, 0.5, peers=False)
    elif part == "long_batch":
        yield partial(long_batch, bench, peers, 2 * args.seconds)
    elif part == "two_models":
        yield partial(two_models, bench)
    elif part == "offload":
        for job in ("offload_prefill", "offload_generation"):
            yield partial(offload, bench, job, peers)
    else:
        for room in args.rooms or CURVE:
            yield partial(in_room, bench, "gpt2_train", room, peers and room in (0.8, 0.5))


def measure(args: argparse.Namespace) -> bool:
    """Returns whether everything ran, and each job on snugalloc completed."""
    name, run = card(), [str(args.snugalloc), "run"]
    recording = ["--record", str(args.record)] if args.record else []
    workers = {
        "native": Worker([]),
        "plain": Worker([*run, "--"]),
        "spill": Worker([*run, "--spill", *recording, "--"]),
    }
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    whole = True
    try:
        bench = Bench(workers, name, args.json, args.steps, args.patience)
        for part in args.parts:
            try:
                with closing(measurements(part, bench, args)) as remaining:
                    for measurement in remaining:
                        whole &= attempt(measurement)
            finally:
                bench.save()
                whole &= attempt(partial(TABLES[part], bench.runs, name))
        if args.record:
            workers["spill"].close()
    finally:
        for worker in workers.values():
            worker.kill()
    ours = [run for run in bench.runs if run["variant"] in ("plain", "spill")]
    return whole and all(run["outcome"] == "complete" for run in ours)


def attempt(action: Callable[[], object]) -> bool:
    try:
        action()
    except Exception:
        traceback.print_exc()
        return False
    return True


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", help=f"of {', '.join(TABLES)}; all by default")
    add("--json", type=Path, required=True, help="every step's figures, written after each run")
    add("--jobs", nargs="+", choices=FITTING_JOBS, metavar="JOB", help="for fits and room")
    add("--rooms", nargs="+", type=float, metavar="ROOM", help="for room and curve")
    add("--steps", type=count, help="of every job; in fits, after which its shapes repeat")
    add("--seconds", type=count, default=25, help="for a job in fits; long_batch has twice that")
    add("--couples", type=count, default=8, help="of workers in fits; an interval needs six")
    add("--no-peers", action="store_true", help="leave out the peers in short memory")
    add("--patience", type=count, default=25, help="seconds for a step, and a run in short memory")
    add("--snugalloc", type=Path, default=COMMAND, help="the command")
    add("--record", type=Path, help="record the worker that spills")
    add("--tables", action="store_true", help="only print the tables, from the JSON")
    add("--plot", type=Path, metavar="OUT.svg", help="only draw the curve, from the JSON")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(TABLES):
        parser.error(f"no part {min(unknown)}; choose from {', '.join(TABLES)}")
    if args.steps is not None and args.steps <= FIRST_STEPS:
        parser.error(f"--steps must be more than {FIRST_STEPS}, since those are reported apart")
    if not all(room > 0 for room in args.rooms or []):
        parser.error("a room must be more than 0")
    args.parts = list(dict.fromkeys(args.parts or TABLES))
    return args


def main() -> None:
    args = arguments()
    if not args.tables and not args.plot:
        sys.exit(0 if measure(args) else "Something did not complete; see above.")
    results = json.loads(args.json.read_text())
    for part in args.parts if args.tables else []:
        TABLES[part](results["runs"], results["card"])
    if args.plot:
        plot(results["runs"], results["card"], args.plot)


if __name__ == "__main__":
    main()
