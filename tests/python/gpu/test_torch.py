"""Each program runs on PyTorch's own allocator and on snugalloc, and the results are compared."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")

PROGRAMS = Path(__file__).parent / "programs"
MIB = 1 << 20


def python(*words):
    """Source that turns its process into `python WORDS`."""
    return f"import os, sys; os.execv(sys.executable, [sys.executable, *{[*map(str, words)]!r}])"


def torchrun(backend, ranks):
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return python("-m", "torch.distributed.run", *options, PROGRAMS / "ranks.py", backend)


SOURCES = {
    "memory": python(PROGRAMS / "memory.py"),
    "graphs": python(PROGRAMS / "graphs.py"),
    "processes": python(PROGRAMS / "processes.py"),
    "nccl": torchrun("nccl", 1),
    "gloo": torchrun("gloo", 2),
}


@pytest.fixture(scope="module")
def runs(run_script):
    """All at once, which is also the test of ranks that all need the adapter built."""
    with ThreadPoolExecutor(2 * len(SOURCES)) as threads:
        yield {
            (name, on): threads.submit(run_script, source, on=on)
            for name, source in SOURCES.items()
            for on in ("snugalloc", "native")
        }


def checked(results, check, on):
    assert results["backend"] == on
    if isinstance(results[check], dict):
        assert "error" not in results[check], results[check]["error"]
    return results[check]


@pytest.fixture
def both(runs):
    return lambda program, check: [
        checked(runs[program, on].result(), check, on) for on in ("snugalloc", "native")
    ]


@pytest.mark.parametrize(
    "name",
    [
        "memory.statistics",
        "memory.empty_cache",
        "memory.record_stream",
        "memory.use_without_record_stream",
        "memory.fraction",
        "memory.out_of_memory",
        "memory.raw_allocations",
        "memory.history",
        "memory.profiler",
        "memory.pinned_copies",
        "memory.data_loader",
        "graphs.shared_pool",
        "graphs.fragmented_capture",
        "graphs.forked_streams",
        "graphs.pinned_in_capture",
        "graphs.mem_pool",
        "graphs.mem_pool_with_allocator",
        "processes.both_see_each_others_writes",
    ],
)
def test_the_same_as_native(both, name):
    ours, native = both(*name.split("."))
    assert ours == native
    assert ours


@pytest.mark.parametrize("name", ["memory.cudnn_benchmark", "graphs.graphed_training"])
def test_close_to_native(both, name):
    ours, native = both(*name.split("."))
    assert ours == pytest.approx(native, rel=1e-4)


def test_reduce_overhead(both):
    ours, native = both("graphs", "reduce_overhead")
    assert ours["losses"] == pytest.approx(native["losses"], rel=1e-4)
    assert ours["checkpoints"] == native["checkpoints"] > 0


def test_pinned_tensors_are_ours_and_not_rounded_up(both):
    ours, native = both("memory", "pinned_bytes")
    assert ours == {"pinned": True, "taken": 130 * MIB}
    assert native["taken"] > ours["taken"]


def test_case_9_a_capture_survives_another_threads_polling(both):
    assert both("graphs", "capture_while_polling")[0] == [60, 4 * MIB]


def test_memory_can_be_given_back_after_a_failed_capture(both):
    assert both("graphs", "failed_capture")[0] is True


def test_case_10_sharing_needs_no_right_to_trace(both):
    ours, native = both("processes", "without_the_right_to_trace")
    assert ours == native == [True, [5 * 64 * MIB], [6 * 64 * MIB], True, 0]


def test_another_user_cannot_open_a_tensor(both):
    ours, _ = both("processes", "another_user")
    if ours is None:
        pytest.skip("only root can become another user")
    assert "belongs to another user" in ours


@pytest.mark.parametrize(("backend", "ranks"), [("nccl", 1), ("gloo", 2)])
def test_torchrun(runs, backend, ranks):
    ours, native = (runs[backend, on].result() for on in ("snugalloc", "native"))
    assert ours["backends"] == ["snugalloc"] * ranks
    assert native["backends"] == ["native"] * ranks
    for name, losses in native["results"].items():
        assert ours["results"][name] == pytest.approx(losses, rel=1e-5), name


class TestWholeCard:
    @pytest.fixture(scope="class")
    @classmethod
    def results(cls, runs, run_script):
        for run in runs.values():
            run.exception()
        return run_script(python(PROGRAMS / "whole_card.py"))

    def test_case_5_a_pool_grows_past_what_it_freed(self, results):
        assert checked(results, "pool_grows_past_what_it_freed", "snugalloc") is True

    def test_sleep_gives_the_pool_back_and_tensors_and_graphs_wake(self, results):
        found = checked(results, "sleep_and_wake", "snugalloc")
        assert found["given_back"] >= 0.99
        assert found["same"]
        assert found["cache_works"]

    def test_a_wake_that_runs_short_leaves_the_pool_asleep(self, results):
        found = checked(results, "sleep_and_wake", "snugalloc")
        assert "out of memory" in found["refusal"]
        assert found["still"] == [True, 0]
