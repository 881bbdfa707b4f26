"""How bench/spilling.py runs a job, and the file of figures that it keeps."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from paired import LEAST_PAIRS, Change, change
from spilling_rig import Card, Worker, on_one_processor

Run = dict[str, Any]

FIRST_STEPS = 3  # Not part of the steady state.
LONG_BATCH = {"first": 10, "period": 50}
STEPS = {"llama_generate": 5, "long_batch": 14, "offload_prefill": 7}
STEPS_BEFORE_LONG_BATCHES = 200  # They show how the two workers differ anyway.
SETTLING = range(3, 13)  # The steps after a long batch that show whether the speed is back.
USUAL_STEPS = 10
STEPS_IN_ONE_ORDER = 10  # Then the other of two paired workers goes first.
WARMING_SHARE = 0.8  # Of the free memory, for workers that warm up together.
SECONDS_TO_LOAD_KERNELS = 45
SECONDS_TO_PIN = 45
# The worker of each variant. `plain` is snugalloc without spilling.
WORKERS = {
    "native": "native",
    "plain": "plain",
    "spill": "spill",
    "save_on_cpu": "native",
    "accelerate": "native",
}


def variant_of(name: str) -> str:
    return name.split(maxsplit=1)[0]


def live_peak(run: Run) -> int:
    """Without what was live before the job, such as a library's handles."""
    return int(max(s["live_peak"] for s in [run["set_up"], *run["steps"]]) - run["idle"]["live"])


def weight_bytes(run: Run) -> int:
    return int(run["set_up"]["live"] - run["idle"]["live"])


def find(runs: list[Run], job: str, variant: str, case: str) -> Run | None:
    """The latest. `case` is "warm-up", "whole card", "paired" or the memory left."""
    matches = [r for r in runs if (r["job"], r["variant"], r["case"]) == (job, variant, case)]
    return matches[-1] if matches else None


def paired_change(run: Run, base: Run, steps: list[int] | None = None) -> Change:
    """Of those steps that both have taken; by default, of all steady ones."""
    taken = range(FIRST_STEPS, min(len(run["steps"]), len(base["steps"])))
    chosen = [at for at in taken if steps is None or at in steps]
    ours, theirs = ([each["steps"][at]["ms"] for at in chosen] for each in (run, base))
    return change(ours, theirs)


class Bench:
    def __init__(
        self, workers: dict[str, Worker], name: str, path: Path, steps: int | None, patience: float
    ) -> None:
        self.workers, self.path, self.steps, self.patience = workers, path, steps, patience
        self.runs: list[Run] = []
        self.results = {"card": name, "runs": self.runs}
        self.began = time.monotonic()
        self.save()
        for worker in workers.values():
            worker.launch()
        self.card = Card()
        self.card.pin(7 << 30)  # While the workers import.

    def save(self) -> None:
        partial = self.path.with_name(self.path.name + ".partial")
        partial.write_text(json.dumps(self.results))
        partial.replace(self.path)

    def steps_of(self, job: str) -> int:
        usual = STEPS.get(job, USUAL_STEPS)
        if self.steps is None:
            return usual
        return max(self.steps, usual) if job == "long_batch" else self.steps

    def whole_card(self, job: str) -> Run:
        """Runs the job natively and without spilling, once. Returns the latter run."""
        if not find(self.runs, job, "plain", "whole card"):
            self.warm_up(job, list(self.workers))
            runs = [self.new_run(job, name, "whole card") for name in ("native", "plain")]
            self.start(runs)
            self.finish(runs, together=False)
        plain = find(self.runs, job, "plain", "whole card")
        if not plain or plain["outcome"] != "complete":
            raise RuntimeError(f"{job} did not complete on the whole card")
        return plain

    @contextmanager
    def fresh_couples(self, number: int) -> Iterator[list[list[str]]]:
        """Gives the names of new workers, two by two: one with spilling on, and one with it off."""
        usual = self.workers
        orders = (("spill", "plain"), ("plain", "spill"))
        couples = [[f"{name} {at}" for name in orders[at % 2]] for at in range(number)]
        fresh = {name: Worker(usual[variant_of(name)].prefix) for two in couples for name in two}
        self.workers = fresh
        try:
            yield couples
        finally:
            self.workers = usual
            for worker in fresh.values():
                worker.kill()

    def fits(self, job: str, couples: list[list[str]], seconds: float) -> None:
        """Each couple has its share of the time.

        The shapes of the warm-up repeat, since libraries are slow to plan for new ones.
        """
        names = [name for couple in couples for name in couple]
        self.warm_up(job, names[:1])
        peak = max(step["held"] for step in self.runs[-1]["steps"])
        at_once = max(1, int(WARMING_SHARE * self.card.free() / peak))
        for at in range(1, len(names), at_once):
            self.warm_up(job, names[at : at + at_once])
        for couple in couples:
            self.fit_in_turns(job, couple, seconds / len(couples))

    def fit_in_turns(self, job: str, couple: list[str], seconds: float) -> None:
        runs = [self.new_run(job, name, "fits") for name in couple]
        self.start(runs)
        for _ in range(FIRST_STEPS):
            self.step(runs)
        end = time.monotonic() + seconds
        self.in_turns(
            runs, lambda n: n >= LEAST_PAIRS and time.monotonic() > end, self.steps_of(job)
        )

    def long_batches(self, free: int, seconds: float) -> None:
        """The spilling worker takes turns with one that has its memory and no long batch."""
        job, first, period = "long_batch", STEPS_BEFORE_LONG_BATCHES, LONG_BATCH["period"]
        peak = live_peak(self.whole_card(job))
        self.warm_up(job, ["spill", "plain"])
        base = self.new_run(job, "plain", "paired")
        base["arguments"] = LONG_BATCH | {"first": sys.maxsize}
        self.start([base])
        for _ in range(FIRST_STEPS):  # It must hold all that it needs before the card is filled.
            self.step([base])
        base["steps"].clear()
        ours = self.new_run(job, "spill", "paired")
        with self.card.filled_but_for(free) as left:
            ours |= {"live_peak": peak, "free": left, "arguments": LONG_BATCH | {"first": first}}
            self.start([ours])
            end = time.monotonic() + seconds
            last = first + SETTLING.stop
            self.in_turns(
                [ours, base], lambda n: n in range(last, n + 1, period) and time.monotonic() > end
            )

    def in_turns(self, runs: list[Run], enough: Callable[[int], bool], period: int = 0) -> None:
        """`enough` is given the number of steps taken. Shapes repeat after `period` steps."""
        taken = 0
        with on_one_processor([self.worker_of(run) for run in runs]):
            while all(run["outcome"] == "running" for run in runs) and not enough(taken):
                for run in runs[:: -1 if taken // STEPS_IN_ONE_ORDER % 2 else 1]:
                    self.step([run], rewind=period > 0 and taken % period == 0)
                taken += 1
        self.stop(runs)

    def short(self, job: str, variant: str, case: str, free: int, **arguments: int) -> Run:
        """Runs the job with `free` bytes of the card left, unless that has been done."""
        earlier = find(self.runs, job, variant, case)
        if earlier and not arguments:
            return earlier
        peak = live_peak(self.whole_card(job))
        self.warm_up(job, [WORKERS[variant]])
        run = self.new_run(job, variant, case, **arguments)
        if variant == "spill" and peak > free:
            run["crossing_ms"] = self.card.copy_ms(peak - free)
            if job == "two_models":
                run["both_ways_ms"] = self.card.both_ways_ms(peak - free)
        with ExitStack() as ballast:
            # Accelerate's model is made on the card, and goes to the host before memory is short.
            if variant == "accelerate":
                self.start([run])
            run |= {
                "live_peak": peak,
                "free": ballast.enter_context(self.card.filled_but_for(free)),
            }
            if variant != "accelerate":
                self.start([run])
            self.finish([run], together=False)
        return run

    def warm_up(self, job: str, names: list[str]) -> None:
        """Loads the job's kernels and makes its libraries' handles, which take device memory."""
        # All of them, since a context that is made later would take from the room.
        for worker in self.workers.values():
            worker.launch()
        for worker in self.workers.values():
            worker.await_launch()
        cold = [name for name in names if job not in self.workers[name].warm]
        runs = [self.new_run(job, name, "warm-up") for name in cold]
        self.start(runs)
        self.finish(runs, together=True)
        for name in cold:
            if self.workers[name].ready:
                self.workers[name].warm.add(job)

    def new_run(self, job: str, name: str, case: str, **arguments: int) -> Run:
        """`name` is a variant's, or a fresh worker's."""
        run: Run = {"job": job, "variant": variant_of(name), "worker": WORKERS.get(name, name)}
        run |= {"case": case, "outcome": "running", "steps": []}
        run["arguments"] = LONG_BATCH if job == "long_batch" else arguments
        self.runs.append(run)
        return run

    def worker_of(self, run: Run) -> Worker:
        return self.workers[run["worker"]]

    def answer_for(self, run: Run) -> dict[str, Any]:
        """Empty after an error, which becomes the run's outcome."""
        loading = SECONDS_TO_LOAD_KERNELS if run["case"] == "warm-up" else 0
        pinning = SECONDS_TO_PIN if run["variant"] == "save_on_cpu" else 0
        answer = self.worker_of(run).answer(self.patience + loading + pinning)
        if "error" not in answer:
            return answer
        run |= {"outcome": answer["error"], "message": answer.get("message", "")}
        return {}

    def start(self, runs: list[Run]) -> None:
        for run in runs:
            saving = run["variant"] == "save_on_cpu"
            worker = self.worker_of(run)
            worker.send("start", job=run["job"], arguments=run["arguments"], save_on_cpu=saving)
        for run in runs:
            run |= self.answer_for(run)

    def step(self, runs: list[Run], rewind: bool = False) -> None:
        for run in runs:
            self.worker_of(run).send("step", rewind=rewind)
        for run in runs:
            if step := self.answer_for(run):
                run["steps"].append(step)

    def finish(self, runs: list[Run], together: bool) -> None:
        while running := [run for run in runs if run["outcome"] == "running"]:
            if len(running[0]["steps"]) % 2:
                running.reverse()
            for group in [running] if together else [[run] for run in running]:
                self.step(group)
            for run in running:
                spent = sum(each["ms"] for each in run["steps"][1:]) / 1e3
                if len(run["steps"]) == self.steps_of(run["job"]):
                    run["outcome"] = "complete"
                elif "free" in run and spent > self.patience:
                    run["outcome"] = "too slow"
        self.stop(runs)

    def stop(self, runs: list[Run]) -> None:
        for run in runs:
            self.worker_of(run).send("stop")
            if run["outcome"] == "running":
                run["outcome"] = "complete"
        for run in runs:
            stopped = self.worker_of(run).answer(self.patience)
            if "error" in stopped:  # Its context may be unusable.
                self.worker_of(run).kill()
            run["stop"] = stopped
            times = " ".join(f"{step['ms']:.0f}" for step in run["steps"][:16])
            what = f"{run['job']}, {run['variant']}, {run['case']}: {run['outcome']}"
            print(f"[{time.monotonic() - self.began:4.0f} s] {what}; ms {times}", file=sys.stderr)
        self.save()
