"""Draws memory against time per call, from what compare_replay.py wrote with --json."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

# Each with its label, colour and marker.
STYLES = {
    "snugalloc": ("snugalloc", "#0072b2", "o"),
    "native": ("PyTorch native", "#d55e00", "s"),
    "expandable": ("expandable segments", "#e69f00", "D"),
    "async": ("cudaMallocAsync", "#009e73", "^"),
    "rmm": ("RMM pool", "#cc79a7", "v"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or .png file to write")
    args = parser.parse_args()
    results = json.loads(args.figures.read_text())

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "snugalloc"})
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, (label, colour, marker) in STYLES.items():
        runs = [trace[name] for trace in results["traces"].values() if name in trace]
        if not runs:
            continue
        times = [run["warm_ns"] for run in runs]
        excess = [100 * (run["held_ratio"] - 1) for run in runs]
        mean = geometric_mean(times), 100 * (geometric_mean(run["held_ratio"] for run in runs) - 1)
        axes.scatter(times, excess, s=18, c=colour, marker=marker, alpha=0.55, linewidths=0)
        axes.scatter(*mean, s=130, c=colour, marker=marker, edgecolors="black", label=label)
    axes.set(xscale="log", yscale="log")
    axes.set(xlabel="Warm time per call, ns", ylabel="Held beyond live, at the peak")
    axes.set_title(f"Small: one trace. Large: the geometric mean. {results['card']}", fontsize=10)
    axes.set_xticks([25, 50, 100, 200, 400, 800, 1600], minor=False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", markerscale=0.7)
    figure.savefig(args.picture, metadata={"Date": None} if args.picture.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
