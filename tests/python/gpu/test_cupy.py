"""CuPy on snugalloc. One process finds the facts, since starting one is most of the time."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="no CuPy")
MIB = 1 << 20

PROGRAM = r"""
import gc, sys
import cupy, cupyx, numpy, snugalloc

MIB = 1 << 20
spin = cupy.RawKernel('''extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}''', "spin")

def hold_up(cycles=200_000_000):
    spin((1,), (1,), (numpy.int64(cycles),))

def live(kind="device"):
    return snugalloc.stats(kind=kind).all.live.current

def held(kind="device"):
    return snugalloc.stats(kind=kind).all.held.current

def full(count, value):
    array = cupy.empty(count, cupy.int32)
    array.fill(value)
    return array

def arrays():
    values = numpy.arange(1 << 20, dtype=numpy.int32)
    same = bool(((cupy.asarray(values) + 1).get() == values + 1).all())
    before = live()
    array = cupy.empty(64 * MIB, cupy.uint8)
    grown = live() - before
    del array
    return [same, grown, live() - before, cupy.empty(0).size,
            cupy.get_default_memory_pool().used_bytes(), "torch" in sys.modules]

def pinned():
    before = live("pinned")
    host = cupyx.empty_pinned(4 * MIB, numpy.int32)
    grown = live("pinned") - before
    full(4 * MIB, 5).get(out=host)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(100):
            cupy.asarray(numpy.ones(16 * MIB, numpy.uint8))
            stream.synchronize()
    snugalloc.set_hard_limit(held("pinned"), kind="pinned")
    try:  # With no pinned memory to spare, CuPy does without.
        unstaged = cupy.asarray(numpy.ones(held("pinned") + MIB, numpy.uint8))
    finally:
        snugalloc.set_hard_limit(None, kind="pinned")
    assert unstaged[-1:].get().tolist() == [1]
    return [grown > 0, numpy.unique(host).tolist(), held("pinned") < 512 * MIB]

def streams():
    hold_up(1), full(1, 1).copy()  # Loading a kernel may wait for the device.
    copies = []
    for turn in range(12):
        with cupy.cuda.Stream(non_blocking=True):  # Destroyed while its work is queued.
            array = full(16 * MIB, turn)
            hold_up(40_000_000 * (turn % 2 == 0))
            copies.append(array[-1000:].copy())
        del array
    cupy.cuda.Device().synchronize()
    return [numpy.unique(copy.get()).tolist() for copy in copies]

def dead_streams():
    snugalloc.clear_cache()
    for _ in range(30):
        with cupy.cuda.Stream() as stream:
            full(256 * MIB, 1)
            stream.synchronize()
    return held() // (1024 * MIB)

def out_of_memory():
    snugalloc.clear_cache()
    snugalloc.set_hard_limit(held() + 1536 * MIB)
    gc.disable()
    try:
        cycle = [cupy.empty(1024 * MIB, cupy.uint8)]
        cycle.append(cycle)
        del cycle
        kept = cupy.empty(1024 * MIB, cupy.uint8)
        try:
            cupy.empty(1024 * MIB, cupy.uint8)
        except cupy.cuda.memory.OutOfMemoryError as error:
            return str(error)
    finally:
        gc.enable()
        snugalloc.set_hard_limit(None)

def graph():
    source = full(16 * MIB, 1)
    step = lambda: (source + 1) + 1
    step()
    cupy.cuda.Device().synchronize()
    snugalloc.clear_cache()
    before = held()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        result = step()
        captured = stream.end_capture()
        snugalloc.clear_cache()
        bystanders = [full(16 * MIB, 9) for _ in range(3)]
        source.fill(5)
        captured.launch()
        stream.synchronize()
    found = [numpy.unique(a[::4096].get()).tolist() for a in (result, *bystanders)]
    is_graph = isinstance(captured, cupy.cuda.Graph) and captured.graphExec != 0
    del captured, result, bystanders
    cupy.cuda.Device().synchronize()
    snugalloc.clear_cache()
    return [found, is_graph, held() - before < 64 * MIB]

def sleep():
    with snugalloc.pool("cupy"):
        array = full(64 * MIB, 3)
    snugalloc.sleep("cupy")
    asleep = snugalloc.pool_info("cupy")
    snugalloc.wake("cupy")
    return [asleep.live_bytes, asleep.held_bytes, numpy.unique(array[::4096].get()).tolist()]

CHECKS = (arrays, pinned, streams, dead_streams, out_of_memory, graph, sleep)
"""


def test_arrays_come_from_snugalloc_and_go_back(facts):
    assert facts["arrays"] == [True, 64 * MIB, 0, 0, 0, False]


def test_pinned_memory_is_ours_and_is_reused(facts):
    assert facts["pinned"] == [True, [5], True]


def test_memory_stays_with_a_busy_stream_that_is_destroyed(facts):
    assert facts["streams"] == [[turn] for turn in range(12)]


def test_dead_streams_strand_no_memory(facts):
    assert facts["dead_streams"] in (1, 2)


def test_out_of_memory_collects_garbage_and_then_raises_cupys_error(facts):
    assert facts["out_of_memory"].startswith("Out of memory allocating 1,073,741,824 bytes. snug")


def test_a_graph_keeps_its_memory_until_it_is_gone(facts):
    assert facts["graph"] == [[[7], [9], [9], [9]], True, True]


def test_arrays_sleep_and_wake(facts):
    assert facts["sleep"] == [256 * MIB, 0, [3]]
