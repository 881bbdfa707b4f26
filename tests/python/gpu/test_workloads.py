"""The benchmark's eight jobs, unchanged.

Their times are printed but not judged. With SNUG_TEST_RUNS=3 and `-s`, this is the benchmark too.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[3] / "bench"))
import compare_training as bench

NEEDS = ("torch", "torchvision", "torch_geometric", "transformers", "peft")

pytestmark = pytest.mark.skipif(not all(map(find_spec, NEEDS)), reason=f"needs {NEEDS}")


@pytest.fixture(scope="module")
def workers(package):
    with bench.started_workers(str(package / "bin" / "snugalloc")) as started:
        yield started


@pytest.mark.parametrize("job", bench.JOBS)
def test_natives_result_in_less_memory_than_expandable_segments(workers, job):
    runs = bench.measure(workers, job, int(os.environ.get("SNUG_TEST_RUNS", "1")))
    bench.print_table(job, bench.HEADER, bench.rows(job, runs))
    for ours in runs["snugalloc"]:
        assert ours["allocator"] == "snugalloc"
        # The kernels are not deterministic: native differs from itself by about 2e-4.
        assert ours["last_value"] == pytest.approx(runs["native"][0]["last_value"], rel=1e-3)
        assert ours["device_mib"] < runs["expandable"][0]["device_mib"]
