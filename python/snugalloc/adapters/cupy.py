"""CuPy's device and pinned memory."""

import functools

import cupy

from .._errors import InstallError
from . import cupy_capture, cupy_pools


@functools.cache
def install() -> None:
    if cupy.cuda.runtime.is_hip:
        raise InstallError("snugalloc has no adapter for CuPy on ROCm; run this without snugalloc")
    device, pinned = cupy_pools.DevicePool(), cupy_pools.PinnedPool()
    cupy._default_memory_pool, cupy._default_pinned_memory_pool = device, pinned
    cupy.cuda.set_allocator(device.malloc)
    cupy.cuda.set_pinned_memory_allocator(pinned.malloc)
    cupy_capture.install()
