"""Numba's External Memory Management plug-in. Host and managed memory stay with Numba."""

import ctypes
import gc
import weakref
from typing import Any

from numba import cuda

from .. import _native
from .._errors import OutOfMemoryError
from .._stats import cache_memory, stats
from . import require_cuda
from .numba_ipc import IpcHandle


class MemoryManager(cuda.HostOnlyCUDAMemoryManager):  # type: ignore[misc]
    @property
    def interface_version(self) -> int:
        return 1

    @property
    def _device(self) -> int:
        return int(self.context.device.id)

    def initialize(self) -> None:
        require_cuda("Numba")

    def memalloc(self, size: int) -> Any:
        # Numba says nothing of streams: the memory must be idle, and any stream may use it.
        anywhere = (_native.ANY_STREAM, _native.Users.own_device)
        request = (_native.Kind.device, max(int(size), 1), self._device, *anywhere)
        try:
            allocation = _native.Allocation(*request)
        except OutOfMemoryError:
            allocation = None
        if allocation is None:
            gc.collect()
            allocation = _native.Allocation(*request)
        pointer = ctypes.c_void_p(allocation.address)
        # Each view of the pointer holds its owner.
        return cuda.MemoryPointer(weakref.proxy(self.context), pointer, size, owner=allocation)

    def get_memory_info(self) -> Any:
        """What is cached counts as free, since the next request can have it."""
        free, total = _native.device_memory(self._device)
        # Cache that lies on the host is no room on the device.
        cache = cache_memory(self._device) - stats(self._device).spilled.current
        return cuda.MemoryInfo(free=free + max(cache, 0), total=total)

    def get_ipc_handle(self, memory: Any) -> IpcHandle:
        ticket, offset = _native.export_memory(memory.device_ctypes_pointer.value or 0)
        return IpcHandle(ticket, offset, memory.size, memory)
