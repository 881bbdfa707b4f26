"""The tables and the plot of bench/spilling.py, from its figures alone."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path
from statistics import fmean, geometric_mean, median

from common import print_table
from paired import change
from spilling_runs import FIRST_STEPS, LONG_BATCH, SETTLING, Run, find, paired_change

TRAINING = {
    *("gpt2_train", "llama_checkpointed", "llama_lora"),
    *("moe_train", "resnet_multiscale", "gnn_train"),
}
LEAST_CROSSINGS = 0.1  # A geometric mean cannot take a job that lost no time.


def number(value: float, style: str = ".1f") -> str:
    return "" if isnan(value) else format(value, style)


def gib(size: float) -> str:
    return number(size / 2**30, ".2f")


def series(run: Run | None, key: str) -> list[float]:
    return [step[key] for step in run["steps"]] if run else []


def steady(run: Run | None, key: str = "ms", steps: int | None = None) -> float:
    values = series(run, key)[FIRST_STEPS:steps]
    return fmean(values) if values else nan


def outcome(run: Run | None) -> str:
    if run is None:
        return "not run"
    if run["outcome"] == "complete":
        return "complete"
    return f"{run['outcome']} after {len(run['steps'])} steps"


def time_or_outcome(run: Run | None) -> str:
    if outcome(run) == "complete":
        return number(steady(run))
    return outcome(run) if isnan(steady(run)) else f"{steady(run):.1f} ({outcome(run)})"


def most_spilled(run: Run) -> float:
    return max((s["spilled_peak"] for s in [run.get("set_up"), *run["steps"]] if s), default=nan)


def difference(run: Run | None, native: Run | None) -> str:
    """The largest relative difference between the values of the same step."""
    pairs = list(zip(series(run, "value"), series(native, "value"), strict=False))
    if any(isnan(a) or isnan(b) for a, b in pairs):
        return "NaN"
    if not pairs:
        return ""
    most = max(abs(a - b) / max(abs(b), 1e-30) for a, b in pairs)
    return f"{most:.1e}" if most else "identical"


@dataclass
class Short:
    """A run with spilling in short memory, and those that it is compared with."""

    runs: list[Run]
    run: Run

    def peer(self, variant: str, case: str | None = None) -> Run | None:
        return find(self.runs, self.run["job"], variant, case or self.run["case"])

    @property
    def room(self) -> float:
        return float(self.run["free"] / self.run["live_peak"])

    @property
    def resident_ms(self) -> float:
        """Of the same steps, on snugalloc with the whole card."""
        return steady(self.peer("plain", "whole card"), steps=len(self.run["steps"]))

    @property
    def crossing_ms(self) -> float:
        return float(self.run.get("crossing_ms", nan))

    @property
    def crossings(self) -> float:
        return (steady(self.run) - self.resident_ms) / self.crossing_ms

    def speed(self) -> dict[str, str]:
        return {
            "step, ms": time_or_outcome(self.run),
            "resident, ms": number(self.resident_ms),
            "crossing, ms": number(self.crossing_ms),
            "crossings more": number(self.crossings, ".2f"),
        }

    def traffic(self) -> dict[str, str]:
        return {
            "first steps, ms": ", ".join(map(number, series(self.run, "ms")[:FIRST_STEPS])),
            "most spilled, GiB": gib(most_spilled(self.run)),
            "moves a step": number(steady(self.run, "moves")),
            "in, GiB a step": gib(steady(self.run, "moved_in_bytes")),
            "out, GiB a step": gib(steady(self.run, "moved_out_bytes")),
            "timed out": str(sum(series(self.run, "moves_timed_out"))),
        }

    def results(self) -> dict[str, str]:
        native = self.peer("native", "whole card")
        return {
            "free, GiB": gib(self.run["free"]),
            "live peak, GiB": gib(self.run["live_peak"]),
            "outcome": outcome(self.run),
            "against native": difference(self.run, native),
            "native against itself": difference(self.peer("native", "warm-up"), native),
        }


def shorts(runs: list[Run], wanted: Callable[[Run], bool]) -> list[Short]:
    return [Short(runs, r) for r in runs if r["variant"] == "spill" and "free" in r and wanted(r)]


def show(title: str, rows: list[dict[str, str]]) -> None:
    if rows:
        print_table(title, list(rows[0]), [list(row.values()) for row in rows])


def fits(runs: list[Run], card: str) -> None:
    rows = []
    for job in dict.fromkeys(run["job"] for run in runs if run["case"] == "fits"):
        its = [run for run in runs if (run["job"], run["case"]) == (job, "fits")]
        on, off = ([run for run in its if run["variant"] == name] for name in ("spill", "plain"))
        couples = [paired_change(*couple) for couple in zip(on, off, strict=True)]
        ratios = [1 + each.estimate for each in couples if not isnan(each.estimate)]
        rows.append(
            {
                "job": job,
                "spilling off, ms": number(fmean(map(steady, off))),
                "steps of each": str(sum(each.pairs for each in couples)),
                **change(ratios, [1] * len(ratios)).cells(),
                "each couple, %": " ".join(f"{100 * (each - 1):+.1f}" for each in sorted(ratios)),
                "spilled, bytes": number(max(map(most_spilled, on)), ".0f"),
            }
        )
    show(f"Jobs that fit. Target: nothing spilled, and within 1%. {card}", rows)


def room(runs: list[Run], card: str) -> None:
    found = shorts(runs, lambda run: run["case"].startswith("room"))
    named = [({"job": each.run["job"], "room": f"{each.room:.3f}"}, each) for each in found]
    title = f"Results: the largest relative difference of any step. {card}"
    show(title, [name | each.results() for name, each in named])
    rows = [
        name | each.speed() | {"save_on_cpu, ms": time_or_outcome(each.peer("save_on_cpu"))}
        for name, each in named
    ]
    show(f"Steady steps: the mean after the first {FIRST_STEPS}. {card}", rows)
    training = [e for e in found if e.run["job"] in TRAINING and e.run["case"] == "room 0.8"]
    if done := [each.crossings for each in training if outcome(each.run) == "complete"]:
        mean = geometric_mean(max(each, LEAST_CROSSINGS) for each in done)
        print(
            f"\nTraining with room 0.8: {mean:.2f} crossings more per step (target: 3), as the "
            f"geometric mean of the {len(done)} of {len(training)} jobs that completed, each "
            f"counted as at least {LEAST_CROSSINGS}. Where shapes vary, the room is that of the "
            "largest step, and other steps may fit."
        )
    show(f"What moved. {card}", [name | each.traffic() for name, each in named])


def long_batch(runs: list[Run], card: str) -> None:
    for each in shorts(runs, lambda run: run["job"] == "long_batch"):
        if each.run["case"] != "paired":
            row = each.results() | {"native in that memory": outcome(each.peer("native"))}
            show(f"One batch in fifty needs twice the free memory. {card}", [row])
            continue
        first, period = (each.run["arguments"][key] for key in ("first", "period"))
        times, spilled = series(each.run, "ms"), series(each.run, "spilled")
        long_steps = range(first, len(times) - SETTLING.start, period)
        base = each.peer("plain", "paired")
        if not base or not long_steps:
            continue
        row = {
            "long steps, ms": ", ".join(number(times[at], ".0f") for at in long_steps),
            "resident, ms": number(
                series(each.peer("plain", "whole card"), "ms")[LONG_BATCH["first"]]
            ),
            "usual step, ms": number(median(series(base, "ms"))),
            "most spilled 3 later, GiB": gib(max(spilled[at + 3] for at in long_steps)),
        }
        show("The long steps.", [row])
        before = paired_change(each.run, base, list(range(FIRST_STEPS, first)))
        rows = [{"steps later": "before any long one"} | before.cells() | {"over before": ""}]
        for later in ([1], [2], [3], SETTLING, range(SETTLING.stop, period), range(3, period)):
            found = paired_change(each.run, base, [at + by for at in long_steps for by in later])
            name = f"{later[0]} to {later[-1]}" if len(later) > 1 else str(later[0])
            own = number((1 + found.estimate) / (1 + before.estimate) - 1, "+.2%")
            rows.append({"steps later": name} | found.cells() | {"over before": own})
        show("Against a worker with no long batch. Target: within 2%, 3 steps later.", rows)


def two_models(runs: list[Run], card: str) -> None:
    for each in shorts(runs, lambda run: run["job"] == "two_models"):
        show(f"Two models in turn, each needing 70% of the free memory. {card}", [each.results()])
        row = {
            "turn, ms": time_or_outcome(each.run),
            "resident, ms": number(each.resident_ms),
            "switch, ms": number(steady(each.run) - each.resident_ms),
            "must come in, GiB": gib(each.run["live_peak"] - each.run["free"]),
            "its copy, ms": number(each.crossing_ms),
            "both ways at once, ms": number(each.run["both_ways_ms"]),
            "switch over copy": number(each.crossings, ".2f"),
        }
        show("Target: a switch costs at most 1.5 copies.", [row | each.traffic()])


def offload(runs: list[Run], card: str) -> None:
    found = shorts(runs, lambda run: run["job"].startswith("offload"))
    title = f"Inference with weights of 1.3 times the free memory. {card}"
    show(title, [{"job": each.run["job"]} | each.results() | each.traffic() for each in found])
    rows = []
    for each in found:
        peer = each.peer("accelerate")
        theirs = {
            "Accelerate, ms": time_or_outcome(peer),
            "its max_memory, GiB": gib(peer["arguments"]["budget"] if peer else nan),
            "its results": difference(peer, each.peer("native", "whole card")),
            "Accelerate over snugalloc": number(steady(peer) / steady(each.run), ".2f"),
        }
        rows.append({"job": each.run["job"]} | each.speed() | theirs)
    show("Target: faster than Accelerate.", rows)


def curve_points(runs: list[Run]) -> list[Short]:
    return sorted(shorts(runs, lambda run: run["job"] == "gpt2_train"), key=lambda e: -e.room)


def curve(runs: list[Run], card: str) -> None:
    rows = [{"room": f"{e.room:.3f}"} | e.speed() | e.traffic() for e in curve_points(runs)]
    show(f"gpt2_train's step time against room. {card}", rows)


def plot(runs: list[Run], card: str, picture: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    points = [each for each in curve_points(runs) if outcome(each.run) == "complete"]
    if not points:
        raise SystemExit("These figures have no complete run of gpt2_train in short memory.")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "snugalloc"})
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    rooms = [each.room for each in points]
    axes.plot(rooms, [steady(e.run) for e in points], "o-", c="#0072b2", label="snugalloc --spill")
    if peers := [each for each in points if outcome(each.peer("save_on_cpu")) == "complete"]:
        times = [steady(each.peer("save_on_cpu")) for each in peers]
        axes.plot([e.room for e in peers], times, "s", c="#d55e00", label="PyTorch's save_on_cpu")
    axes.axhline(points[0].resident_ms, c="grey", ls=":", label="Whole card")
    axes.set(xlabel="Room: free device memory over the live peak", ylabel="Step time, ms")
    axes.set_ylim(bottom=0)
    axes.invert_xaxis()
    axes.set_title(f"gpt2_train. {card}", fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
    figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)


TABLES = {each.__name__: each for each in (fits, room, long_batch, two_models, offload, curve)}
