"""Buffers under PyTorch, CuPy and Numba, and the one heap that they all share."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "cupy", "numba"))),
    reason="needs PyTorch, CuPy and Numba",
)
MIB = 1 << 20

PROGRAM = """
import gc, os, re, tempfile
import cupy, numpy, snugalloc, torch
from numba import cuda
from snugalloc import Buffer, _native

MIB = 1 << 20
BUSY = 400_000_000

def live():
    return snugalloc.stats().all.live.current

def one_heap():
    makers = (
        lambda: torch.empty(64 * MIB, dtype=torch.uint8, device="cuda"),
        lambda: cupy.empty(64 * MIB, cupy.uint8),
        lambda: cuda.device_array(64 * MIB, numpy.uint8),
        lambda: Buffer(64 * MIB),
    )
    before, kept, found = live(), [], []
    for make in makers:
        kept.append(make())
        found.append((live() - before) // MIB)
    return found

def protocols():
    gc.collect()
    before = live()
    buffer = Buffer((2, 3), torch.float32)
    tensors = [torch.from_dlpack(buffer), torch.as_tensor(buffer, device="cuda")]
    arrays = [cupy.from_dlpack(buffer), cupy.asarray(buffer)]
    theirs = cuda.as_cuda_array(buffer)
    addresses = {t.data_ptr() for t in tensors} | {a.data.ptr for a in arrays}
    same = addresses == {buffer.address} == {theirs.__cuda_array_interface__["data"][0]}
    del buffer
    tensors[0].copy_(torch.arange(6.0).reshape(2, 3))
    torch.cuda.synchronize()
    found = [tensors[1].tolist(), theirs.copy_to_host().tolist()]
    found += [a.get().tolist() for a in arrays]
    kept = live() - before
    del tensors, arrays, theirs
    gc.collect()
    return [same, found, kept, live() - before]

def host_side():
    buffer = Buffer(4, "int32", kind="pinned")
    numpy.asarray(buffer)[:] = [1, 2, 3, 4]
    tensor = torch.from_dlpack(buffer)
    on_gpu = Buffer(4, "int32")
    torch.from_dlpack(on_gpu).copy_(tensor, non_blocking=True)
    copied = torch.from_dlpack(on_gpu.__dlpack__(dl_device=(1, 0)))
    return [tensor.is_pinned(), copied.tolist(), hasattr(on_gpu, "__array_interface__"),
            str(torch.from_dlpack(Buffer(1, "bfloat16")).dtype)]

def warm_up():  # Loading a kernel may wait for the device.
    torch.cuda._sleep(1)
    torch.empty(MIB, dtype=torch.int32, device="cuda").fill_(1).clone()
    torch.cuda.synchronize()

def consumer_waits():
    warm_up()
    producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
    buffer = Buffer(MIB, "int32", stream=producer)
    seen = torch.empty(MIB, dtype=torch.int32, device="cuda")
    with torch.cuda.stream(producer):
        written = torch.from_dlpack(buffer).fill_(0)
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY)
        written.fill_(7)
    with torch.cuda.stream(consumer):
        seen.copy_(torch.from_dlpack(buffer))
    torch.cuda.synchronize()
    return seen.cpu().unique().tolist()

def no_early_reuse():
    warm_up()
    tensor = torch.from_dlpack(Buffer(16 * MIB, "int32")).fill_(1)
    seen = torch.empty_like(tensor)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # Which the buffer was never told of.
        torch.cuda._sleep(BUSY)
        seen.copy_(tensor)
    del tensor
    others = [torch.from_dlpack(Buffer(16 * MIB, "int32")).fill_(2) for _ in range(8)]
    torch.cuda.synchronize()
    return [int(seen.min()), int(seen.max())]

def handing_over():
    size = int(0.7 * torch.cuda.mem_get_info()[1]) // 512 * 512
    tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
    tensor[-MIB:].fill_(1)
    del tensor
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array = cupy.empty(size, cupy.uint8)
        array[-MIB:].fill(2)
        last = int(array[-1:].get()[0])
    del array
    theirs = cuda.device_array(size, numpy.uint8)
    return [last, theirs.size == size, snugalloc.stats().all.held.peak < 1.1 * size]

def summary():
    with tempfile.TemporaryFile("w+") as file:
        errors = os.dup(2)
        os.dup2(file.fileno(), 2)
        _native.print_summary()
        os.dup2(errors, 2)
        file.seek(0)
        return re.findall(r", ([^,]+): peak live", file.read())

CHECKS = (one_heap, protocols, host_side, consumer_waits, no_early_reuse, handing_over, summary)
"""


def test_all_frameworks_allocate_from_one_heap(facts):
    assert facts["one_heap"] == [64, 128, 192, 256]


def test_each_framework_shares_a_buffer_and_keeps_it_alive(facts):
    assert facts["protocols"] == [True, [[[0, 1, 2], [3, 4, 5]]] * 4, 24, 0]


def test_pinned_buffers_and_copies_to_the_host(facts):
    assert facts["host_side"] == [True, [1, 2, 3, 4], False, "torch.bfloat16"]


def test_a_consumers_stream_waits_for_the_buffers(facts):
    assert facts["consumer_waits"] == [7]


def test_memory_is_not_reused_while_an_unknown_stream_reads_it(facts):
    assert facts["no_early_reuse"] == [1, 1]


def test_cupy_gets_the_seventy_percent_that_pytorch_freed_and_numba_gets_it_next(facts):
    assert facts["handing_over"] == [2, True, True]


def test_the_summary_finds_the_heaps_in_use(facts):
    assert facts["summary"] == ["cuda:0", "cuda:0 pinned"]
