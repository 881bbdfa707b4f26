"""Numba on snugalloc."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="no Numba")
MIB = 1 << 20

PROGRAM = """
import gc, multiprocessing
import numpy, snugalloc
from numba import cuda

numpy.row_stack = numpy.vstack  # Some releases of numba-cuda need what NumPy 2.5 removed.
MIB = 1 << 20

@cuda.jit
def churn(values, result, rounds):
    total = 0
    for i in range(rounds):
        total += values[(total + i) % values.size]
    result[0] = total

def live():
    return snugalloc.stats().all.live.current

def full(count, value):
    return cuda.to_device(numpy.full(count, value, numpy.int32))

def arrays():
    array = cuda.to_device(numpy.arange(MIB, dtype=numpy.int32))
    grown = live()
    view = array[10:13]
    del array
    gc.collect()
    found = [grown, live(), view.copy_to_host().tolist(), cuda.device_array(0).size]
    del view
    gc.collect()
    return [*found, live()]

def streams():
    stream, result, rounds = cuda.stream(), cuda.device_array(1, numpy.int64), 2_000_000
    other, twos = cuda.stream(), cuda.pinned_array(MIB, numpy.int32)
    twos[:] = 2
    values = full(MIB, 1)
    churn[1, 1, stream](values, result, rounds)
    del values
    gc.collect()
    overwritten = [cuda.to_device(twos, stream=other) for _ in range(4)]
    cuda.synchronize()
    return int(result.copy_to_host()[0]) / rounds

def memory():
    free, total = cuda.current_context().get_memory_info()
    try:
        cuda.device_array(2 * total, numpy.uint8)
    except MemoryError as error:
        return [0 < free <= total, "requested" in str(error), int(full(1, 4).copy_to_host()[0])]

def add_one(handle):
    with handle as array:
        array.copy_to_device(array.copy_to_host() + 1)

def sharing():
    array = cuda.to_device(numpy.arange(6, dtype=numpy.int32))
    handle = array[2:5].get_ipc_handle()
    child = multiprocessing.get_context("spawn").Process(target=add_one, args=(handle,))
    child.start()
    child.join()
    return [child.exitcode, array.copy_to_host().tolist()]

CHECKS = (arrays, streams, memory, sharing)
"""


def test_an_array_lives_as_long_as_its_views(facts):
    assert facts["arrays"] == [4 * MIB, 4 * MIB, [10, 11, 12], 0, 0]


def test_memory_that_a_kernel_reads_is_not_reused(facts):
    assert facts["streams"] == 1


def test_memory_info_and_running_out(facts):
    assert facts["memory"] == [True, True, 4]


def test_a_slice_is_shared_with_another_process(facts):
    assert facts["sharing"] == [0, [0, 1, 3, 4, 5, 5]]


def test_numbas_own_variable_chooses_the_manager_and_closing_last_is_safe(run_script):
    source = """
        import json, numpy, snugalloc
        from numba import cuda
        array = cuda.to_device(numpy.ones(1000, numpy.uint8))
        print(json.dumps(snugalloc.stats().all.live.current))
        cuda.close()
    """
    assert run_script(source, on="native", env={"NUMBA_CUDA_MEMORY_MANAGER": "snugalloc"}) == 1000
