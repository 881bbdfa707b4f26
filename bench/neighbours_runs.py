"""What two processes do to each other in bench/neighbours.py, and in the GPU tests.

Each function leaves its workers with no job and no cache.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from neighbours_rig import PATIENCE, Answer, Neighbour, Rig
from spilling_runs import Run, live_peak, weight_bytes

MIB = 1 << 20
TURN = 8  # The tokens of an answer.
UNLIMITED = 1 << 30  # Steps.

Job = tuple[str, dict[str, Any]]  # Its name and arguments.


def take_beside_cache(
    pair: list[Neighbour], cached: int, size: int, piece: int, stopped: bool = False
) -> Answer:
    """The second worker's try, with what the first held before it and found after it."""
    holder, taker = pair
    before = holder.ask("hoard", size=cached)
    with holder.stopped() if stopped else nullcontext():
        taken = taker.ask("take", size=size, piece=piece)
    taker.ask("stop")
    return taken | {"before": before, "after": holder.ask("stop")}


def start_beside_cache(rig: Rig, holder: Neighbour) -> Answer:
    """A fresh process, when the cache leaves too little for a context."""
    before = holder.ask("hoard", size=rig.card.free() - 64 * MIB)
    free = rig.card.free()
    return holder.newcomer() | {"free": free, "before": before, "after": holder.ask("stop")}


@dataclass
class Running:
    """A job in each worker, and the steps that they have taken."""

    workers: Sequence[Neighbour]
    runs: list[Run]

    def advance(
        self, which: Sequence[int], count: int, seconds: float = PATIENCE, pause: float = 0
    ) -> list[list[Answer]]:
        """Those jobs go on side by side. With `pause`, each sleeps up to that before a step."""
        going = [at for at in which if self.runs[at]["outcome"] == "complete"]
        for at in going:
            # The lists differ, and so do the workers' draws from them.
            pauses = [pause * n / (10 + at) for n in range(11 + at)] if pause else []
            self.workers[at].send("steps", count=count, seconds=seconds, pauses=pauses)
        new: dict[int, list[Answer]] = {at: [] for at in which}
        for at in going:
            answer = self.workers[at].reply()
            new[at] = answer.pop("steps")
            self.runs[at] |= answer
            self.runs[at]["steps"] += new[at]
        return list(new.values())

    def together(
        self, count: int, seconds: float = PATIENCE, pause: float = 0
    ) -> list[list[Answer]]:
        return self.advance(range(len(self.runs)), count, seconds, pause)

    def in_turns(self, rounds: int, count: int, pause: float = 0) -> list[list[Answer]]:
        """The steps of each turn."""
        turns = []
        for _ in range(rounds):
            for at in range(len(self.runs)):
                time.sleep(pause)
                turns += self.advance([at], count)
        return turns


@contextmanager
def running(workers: Sequence[Neighbour], jobs: Sequence[Job]) -> Iterator[Running]:
    """The jobs are set up one after another, so that only their steps compete."""
    runs = [
        worker.ask("start", job=job, arguments=arguments) | {"outcome": "complete", "steps": []}
        for worker, (job, arguments) in zip(workers, jobs, strict=True)
    ]
    yield Running(workers, runs)
    for worker in workers:
        worker.send("stop")
    for worker in workers:
        worker.reply()


def on_the_whole_card(workers: Sequence[Neighbour], jobs: Sequence[Job], count: int) -> list[Run]:
    """Side by side, and not to be timed. It loads the jobs' kernels, which take device memory."""
    with running(workers, jobs) as each:
        each.together(count)
    return each.runs


def free_for_training(alone: list[Run]) -> int:
    return int(sum(map(live_peak, alone)) / 1.3)


def free_for_models(alone: list[Run]) -> int:
    return int(max(map(live_peak, alone)) / 0.7)


def must_come_in(alone: list[Run], free: int) -> int:
    """At a switch between two models of one size."""
    return live_peak(alone[0]) + weight_bytes(alone[1]) - free
