"""CuPy's device and pinned memory."""

import functools
import gc
from typing import Any

import cupy

from .. import _native
from .._errors import InstallError, OutOfMemoryError
from .._stats import stats
from . import cupy_capture, require_cuda

_ERROR_MEMORY_ALLOCATION = 2


@functools.cache
def install() -> None:
    if cupy.cuda.runtime.is_hip:
        raise InstallError("snugalloc has no adapter for CuPy on ROCm; run this without snugalloc")
    cupy.cuda.set_allocator(_allocate_device)
    cupy.cuda.set_pinned_memory_allocator(_allocate_pinned)
    cupy_capture.install()


class _PinnedMemory:
    """As much of cupy.cuda.PinnedMemory as its pointers use."""

    def __init__(self, allocation: _native.Allocation, size: int) -> None:
        self._allocation = allocation
        self.ptr = allocation.address
        self.size = size

    def __int__(self) -> int:
        return self.ptr


def _allocate_device(size: int) -> Any:
    allocation, device = _allocate(_native.Kind.device, size)
    memory = cupy.cuda.UnownedMemory(allocation.address, size, allocation, device)
    return cupy.cuda.MemoryPointer(memory, 0)


def _allocate_pinned(size: int) -> Any:
    allocation, _ = _allocate(_native.Kind.pinned, size)
    return cupy.cuda.PinnedMemoryPointer(_PinnedMemory(allocation, size), 0)


def _allocate(kind: _native.Kind, size: int) -> tuple[_native.Allocation, int]:
    require_cuda("CuPy")
    device = cupy.cuda.runtime.getDevice()
    # As with CuPy's own pool, a buffer belongs to the stream that it was allocated on.
    request = (kind, size, device, cupy.cuda.get_current_stream().ptr, _native.Users.own_stream)
    try:
        return _native.Allocation(*request), device
    except OutOfMemoryError:
        gc.collect()
    try:
        return _native.Allocation(*request), device
    except OutOfMemoryError as error:
        if kind is _native.Kind.pinned:  # On this error, CuPy copies without pinned memory.
            theirs = cupy.cuda.runtime.CUDARuntimeError(_ERROR_MEMORY_ALLOCATION)
        else:
            theirs = cupy.cuda.memory.OutOfMemoryError(size, stats(device).all.live.current)
        theirs.args = (f"Out of memory allocating {size:,} bytes. snugalloc: {error}",)
        raise theirs from None
