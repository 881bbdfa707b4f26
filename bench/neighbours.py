"""Measures two PyTorch processes that share a card, and prints Markdown tables.

cache     One holds 90% of the card as cache and makes tiny allocations. The other wants 60%.
training  Two training jobs whose peaks add up to 1.3 times the free memory.
models    With --spill, two models that each need 70% of the free memory.
top       A job's step while `snugalloc top` refreshes ten times a second.

This process holds what is not to be free. Two workers of each kind live throughout, and are
replaced after a part has failed. What they write to stderr is passed on under their names.
"""

import argparse
import signal
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from math import nan
from pathlib import Path
from statistics import fmean, median
from typing import NoReturn

from common import COMMAND, card, count
from neighbours_rig import Answer, Rig, Top
from neighbours_runs import (
    MIB,
    TURN,
    UNLIMITED,
    Job,
    free_for_models,
    free_for_training,
    must_come_in,
    on_the_whole_card,
    running,
    start_beside_cache,
    take_beside_cache,
)
from paired import change
from spilling_rig import on_one_processor
from spilling_runs import FIRST_STEPS, Run, live_peak
from spilling_tables import difference, gib, number, outcome, series, show, steady

# An import in the middle of a job would draw on its seed.
LIBRARIES = ["torchvision", *(f"transformers.models.{m}.modeling_{m}" for m in ("gpt2", "llama"))]
TRAINING: list[Job] = [("gpt2_train", {}), ("resnet_multiscale", {})]
TRAINING_STEPS = 16
MODELS: list[Job] = [("answering", {"seed": seed, "turn": TURN}) for seed in (1, 2)]
SECONDS_TOGETHER = 12
STEPS_IN_A_BLOCK = 2
SECONDS_WITH_TOP = 40

Rows = Iterator[tuple[str, dict[str, str]]]  # Each with the title of its table.


def cache(rig: Rig) -> Rows:
    total = rig.card.free_and_total()[1]
    cached, size = min(total * 9 // 10, rig.card.free() - 256 * MIB), total * 6 // 10
    title = f"A holds {cached / total:.0%} as cache, and B wants {gib(size)} GiB. Target: 1 s."

    def holder(found: Answer) -> dict[str, str]:
        after = found["after"]
        return {
            "A before, GiB": gib(found["before"]["held"]),
            "A after, GiB": gib(after["held"]),
            "A's tiny allocations": f"{after['allocations']}{'' if after['intact'] else ' WRONG'}",
            "their longest, ms": number(after["longest_ms"]),
        }

    for variant, tries in [("plain", 2), ("native", 1)]:
        pair = rig.pairs[variant]
        for shape, piece in [("one tensor", size), ("tensors of 64 MiB", 64 * MIB)] * tries:
            empty = pair[1].ask("take", size=size, piece=piece)
            pair[1].ask("stop")
            found = take_beside_cache(pair, cached, size, piece)
            row = {"allocator": name_of(variant), "B takes": shape, **tried(found)}
            yield title, row | {"on an empty card, ms": number(empty["ms"])} | holder(found)

    pair = rig.pairs["plain"]
    found = take_beside_cache(pair, cached, size, size, stopped=True)
    title = f"A, process {pair[0].pid}, is stopped. Target: B fails within 2 s, and names it."
    yield title, tried(found) | {"message": message_of(found)}

    for variant in ("plain", "native"):
        found = start_beside_cache(rig, rig.pairs[variant][0])
        row = {"allocator": name_of(variant), "free, MiB": str(found["free"] // MIB)}
        title = "B starts beside A's cache, and makes its context and a tensor of 256 MiB."
        yield title, row | tried(found) | holder(found)


def name_of(variant: str) -> str:
    return "native" if variant == "native" else "snugalloc"


def tried(found: Answer) -> dict[str, str]:
    return {"outcome": found["outcome"], "ms": number(found["ms"])}


def message_of(found: Answer) -> str:
    return " ".join(found.get("message", "").split())


def overlapping(run: Run, other: Run) -> int:
    """How many of the run's steps ran during one of the other's."""

    def spans(each: Run) -> list[tuple[float, float]]:
        return [(step["began"], step["began"] + step["ms"] / 1e3) for step in each["steps"]]

    return sum(any(a < d and c < b for c, d in spans(other)) for a, b in spans(run))


def training(rig: Rig) -> Rows:
    ours, native = rig.pairs["plain"], rig.pairs["native"]
    natively = on_the_whole_card([*ours, *native], TRAINING * 2, TRAINING_STEPS)[2:]
    with running(ours, TRAINING) as alone:
        alone.in_turns(1, TRAINING_STEPS)
    with rig.card.filled_but_for(free_for_training(alone.runs)) as free:
        peaks = " and ".join(gib(live_peak(run)) for run in alone.runs)
        title = f"Peaks of {peaks} GiB in {gib(free)} GiB. Target: both finish, with their results."
        for variant, pause in [("plain", 0), ("native", 0), ("plain", 0.3)]:
            with running(rig.pairs[variant], TRAINING) as shared:
                if pause:
                    shared.together(TRAINING_STEPS, pause=pause)
                else:
                    shared.in_turns(TRAINING_STEPS, 1)
            for at, run in enumerate(shared.runs):
                row = {
                    "allocator": name_of(variant),
                    "steps": f"freely, up to {pause} s apart" if pause else "in turn",
                    "job": TRAINING[at][0],
                    "outcome": outcome(run),
                    "against alone": difference(run, alone.runs[at]),
                    "native alone against that": difference(natively[at], alone.runs[at]),
                    "step, ms": number(steady(run)),
                    "alone, ms": number(steady(alone.runs[at])),
                    "longest, ms": number(max(series(run, "ms"), default=nan)),
                    "steps that overlapped": str(overlapping(run, shared.runs[1 - at])),
                }
                yield title, row
                if variant == "plain" and "message" in run:
                    yield "What a job that failed was told.", {"message": message_of(run)}


def moved(steps: list[Answer]) -> dict[str, int]:
    return {way: sum(step[f"moved_{way}_bytes"] for step in steps) for way in ("in", "out")}


def first_ms(turns: list[list[Answer]]) -> list[float]:
    return [turn[0]["ms"] for turn in turns]


def whole_ms(turns: list[list[Answer]]) -> list[float]:
    return [sum(step["ms"] for step in turn) for turn in turns]


def models(rig: Rig) -> Rows:
    pair, pauses = rig.pairs["spill"], (0, 0.3)
    with running(pair, MODELS) as alone:
        alone.together(TURN)
        # A processor or a card that has rested is slower, so the pause is the same here.
        resident = {pause: alone.in_turns(3, TURN, pause) for pause in pauses}
        resident_together = alone.together(UNLIMITED, seconds=1)
    free = free_for_models(alone.runs)
    lack = must_come_in(alone.runs, free)
    copy_ms, both_ways_ms = rig.card.copy_ms(lack), rig.card.both_ways_ms(lack)
    title = (
        f"Two models of {gib(live_peak(alone.runs[0]))} GiB answer in turn in {gib(free)} GiB. "
        f"A copy of the {gib(lack)} GiB that must come in takes {copy_ms:.1f} ms, and "
        f"{both_ways_ms:.1f} both ways at once. Target: the first token within 1.5 copies."
    )
    with rig.card.filled_but_for(free), running(pair, MODELS) as shared:
        for pause in pauses:
            turns = shared.in_turns(6, TURN, pause)
            if any(run["outcome"] != "complete" for run in shared.runs):
                raise RuntimeError(" ".join(map(message_of, shared.runs)))
            early, turns = turns[:4], turns[4:]  # The first make host pages.
            late = median(first_ms(turns)) - median(first_ms(resident[pause]))
            whole = median(whole_ms(turns)) - median(whole_ms(resident[pause]))
            traffic = moved([step for turn in turns for step in turn])
            row = {
                "pause, s": str(pause),
                "first token, ms": ", ".join(f"{ms:.0f}" for ms in first_ms(turns)),
                "resident, ms": number(median(first_ms(resident[pause]))),
                "median late, ms": number(late),
                "over a copy": number(late / copy_ms, ".2f"),
                "over both ways": number(late / both_ways_ms, ".2f"),
                f"all {TURN} tokens late, ms": number(whole),
                **{f"{way}, GiB a turn": gib(size / len(turns)) for way, size in traffic.items()},
                "earlier turns, ms": ", ".join(f"{ms:.0f}" for ms in first_ms(early)),
            }
            yield title, row

        title = f"Both work at once for {SECONDS_TOGETHER} s. Results are of all turns."
        for at, steps in enumerate(shared.together(UNLIMITED, seconds=SECONDS_TOGETHER)):
            run = shared.runs[at]
            expected = list(islice(cycle(alone.runs[at]["steps"][:TURN]), len(run["steps"])))
            later = [s for s in steps if s["began"] > steps[0]["began"] + SECONDS_TOGETHER / 2]
            row = {
                "process": "AB"[at],
                "outcome": outcome(run),
                "against alone": difference(run, {"steps": expected}),
                "steps a second": number(rate(steps)),
                "both on the whole card": number(rate(resident_together[at])),
                "longest step, ms": number(max((step["ms"] for step in steps), default=nan)),
                "moves": str(sum(step["moves"] for step in steps)),
                **{f"{way}, GiB": gib(size) for way, size in moved(steps).items()},
                "in, GiB in the second half": gib(moved(later)["in"]),
            }
            yield title, row


def rate(steps: list[Answer]) -> float:
    return 1e3 / fmean(step["ms"] for step in steps) if steps else nan


def top(rig: Rig) -> Rows:
    """Blocks of steps take turns, with `top` running and with it stopped."""
    worker = rig.pairs["plain"][0]
    blocks: dict[bool, list[float]] = {True: [], False: []}
    with (
        running([worker], TRAINING[:1]) as job,
        Top(rig.command, worker) as view,
        on_one_processor([worker]),
    ):
        job.together(FIRST_STEPS)
        view.await_text(str(worker.pid))
        end, refreshes = time.monotonic() + SECONDS_WITH_TOP, view.refreshes
        for order in cycle([(True, False), (False, True)]):
            for watched in order:
                view.let_run(watched)
                (steps,) = job.together(STEPS_IN_A_BLOCK)
                blocks[watched].append(fmean(step["ms"] for step in steps))
            if time.monotonic() > end:
                break
        seconds = sum(blocks[True]) * STEPS_IN_A_BLOCK / 1e3
        row = {
            "without, ms": number(fmean(blocks[False]), ".2f"),
            "with, ms": number(fmean(blocks[True]), ".2f"),
            **change(blocks[True], blocks[False]).cells(),
            "refreshes seen a second": number((view.refreshes - refreshes) / seconds),
        }
        yield f"gpt2_train beside top, in blocks of {STEPS_IN_A_BLOCK} steps. Target: 1%.", row


# With the variants that each uses.
PARTS: dict[str, tuple[Callable[[Rig], Rows], list[str]]] = {
    "cache": (cache, ["plain", "native"]),
    "training": (training, ["plain", "native"]),
    "models": (models, ["spill"]),
    "top": (top, ["plain"]),
}


def time_is_up(*_: object) -> NoReturn:
    raise TimeoutError("the part's time is up")


def measure(rig: Rig, name: str, seconds: int) -> bool:
    """Prints as much as was measured, and returns whether that is all."""
    part, variants = PARTS[name]
    tables, began = defaultdict(list), time.monotonic()
    try:
        with rig.using(*variants):
            signal.alarm(seconds)
            try:
                for title, row in part(rig):
                    tables[title].append(row)
            finally:
                signal.alarm(0)
    except Exception:
        traceback.print_exc()
        return False
    finally:
        for title, rows in tables.items():
            show(title, rows)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument("--limit", type=count, default=70, help="seconds for a part")
    parser.add_argument("--snugalloc", type=Path, default=COMMAND, help="the command")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part {min(unknown)}; choose from {', '.join(PARTS)}")
    if not args.snugalloc.is_file():
        parser.error(f"there is no {args.snugalloc}")
    parts = list(dict.fromkeys(args.parts or PARTS))
    variants = sorted({variant for name in parts for variant in PARTS[name][1]})
    print(card(), flush=True)
    signal.signal(signal.SIGALRM, time_is_up)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    with Rig(args.snugalloc, variants, LIBRARIES) as rig:
        failed = [name for name in parts if not measure(rig, name, args.limit)]
    sys.exit(f"Not complete: {', '.join(failed)}; see above." if failed else 0)


if __name__ == "__main__":
    main()
