"""The benchmark's eight jobs, unchanged. Their speed is for bench/compare_training.py to judge."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[3] / "bench"
JOBS = sorted(trace.name.split(".")[0] for trace in (BENCH / "traces").glob("*.csv.gz"))
NEEDS = ("torch", "torchvision", "torch_geometric", "transformers", "peft")

pytestmark = pytest.mark.skipif(not all(map(find_spec, NEEDS)), reason=f"needs {NEEDS}")


@pytest.fixture(scope="module")
def first_runs(package, tmp_path_factory):
    file = tmp_path_factory.mktemp("workloads") / "runs.json"
    options = ["--runs=0", f"--command={package}/bin/snugalloc", f"--json={file}"]
    subprocess.run([sys.executable, BENCH / "compare_training.py", *options], check=True)
    return {
        job: {on: r[0] for on, r in runs.items()} for job, runs in json.load(file.open()).items()
    }


@pytest.mark.parametrize("job", JOBS)
def test_natives_result_in_less_memory_than_expandable_segments(first_runs, job):
    ours, native, expandable = (first_runs[job][on] for on in ("snugalloc", "native", "expandable"))
    assert ours["allocator"] == "snugalloc"
    # The kernels are not deterministic: native differs from itself by up to 1e-4.
    assert ours["last_value"] == pytest.approx(native["last_value"], rel=1e-3)
    assert ours["device_mib"] < expandable["device_mib"]
