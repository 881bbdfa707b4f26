"""How bench/spilling.py runs a job, and the file of figures that it keeps."""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from spilling_rig import Card, Worker

Run = dict[str, Any]

FIRST_STEPS = 3  # Not part of the steady state.
LONG_BATCH = {"first": 10, "period": 50}
STEPS = {"llama_generate": 5, "long_batch": 73, "offload_prefill": 7}
USUAL_STEPS = 10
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


def live_peak(run: Run) -> int:
    """Without what was live before the job, such as a library's handles."""
    return int(max(s["live_peak"] for s in [run["set_up"], *run["steps"]]) - run["idle"]["live"])


def weight_bytes(run: Run) -> int:
    return int(run["set_up"]["live"] - run["idle"]["live"])


def find(runs: list[Run], job: str, variant: str, case: str) -> Run | None:
    """The latest. `case` is "warm-up", "whole card", or names the memory that was left."""
    matches = [r for r in runs if (r["job"], r["variant"], r["case"]) == (job, variant, case)]
    return matches[-1] if matches else None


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
        return max(self.steps, LONG_BATCH["first"] + 8) if job == "long_batch" else self.steps

    def whole_card(self, job: str) -> Run:
        """Runs the job in all three workers, once. Returns the run of snugalloc without spilling.

        They take turns step by step, so that each step is compared with its neighbour in time.
        """
        if not find(self.runs, job, "plain", "whole card"):
            self.warm_up(job, list(self.workers))
            runs = [self.new_run(job, name, "whole card") for name in self.workers]
            self.start(runs)
            self.finish(runs, together=False)
        plain = find(self.runs, job, "plain", "whole card")
        if not plain or plain["outcome"] != "complete":
            raise RuntimeError(f"{job} did not complete on the whole card")
        return plain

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

    def new_run(self, job: str, variant: str, case: str, **arguments: int) -> Run:
        run: Run = {"job": job, "variant": variant, "case": case, "outcome": "running", "steps": []}
        run["arguments"] = LONG_BATCH if job == "long_batch" else arguments
        self.runs.append(run)
        return run

    def worker_of(self, run: Run) -> Worker:
        return self.workers[WORKERS[run["variant"]]]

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

    def step(self, runs: list[Run]) -> None:
        for run in runs:
            self.worker_of(run).send("step")
        for run in runs:
            if not (step := self.answer_for(run)):
                continue
            run["steps"].append(step)
            spent = sum(each["ms"] for each in run["steps"][1:]) / 1e3
            if len(run["steps"]) == self.steps_of(run["job"]):
                run["outcome"] = "complete"
            elif "free" in run and spent > self.patience:
                run["outcome"] = "too slow"

    def finish(self, runs: list[Run], together: bool) -> None:
        while running := [run for run in runs if run["outcome"] == "running"]:
            if len(running[0]["steps"]) % 2:
                running.reverse()
            for group in [running] if together else [[run] for run in running]:
                self.step(group)
        for run in runs:
            self.worker_of(run).send("stop")
        for run in runs:
            stopped = self.worker_of(run).answer(self.patience)
            if "error" in stopped:  # Its context may be unusable.
                self.worker_of(run).kill()
            run["stop"] = stopped
            times = " ".join(f"{step['ms']:.0f}" for step in run["steps"][:16])
            what = f"{run['job']}, {run['variant']}, {run['case']}: {run['outcome']}"
            print(f"[{time.monotonic() - self.began:4.0f} s] {what}; ms {times}", file=sys.stderr)
        self.save()
