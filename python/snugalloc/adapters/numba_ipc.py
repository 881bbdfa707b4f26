"""Numba's arrays in other processes. CUDA's own IPC handles do not work on mapped memory."""

import ctypes
import weakref
from typing import Any

from .. import _native
from . import require_cuda


class IpcHandle:
    """Stands in for numba.cuda.IpcHandle. The process that opens it needs this package."""

    def __init__(self, ticket: bytes, offset: int, size: int, base: object = None) -> None:
        self.handle = ticket
        self.offset = offset
        self.size = size
        self.base = base  # In the exporting process, where it keeps the ticket good.
        self._address: int | None = None

    def __reduce__(self) -> tuple[type, tuple[bytes, int, int]]:
        return IpcHandle, (self.handle, self.offset, self.size)

    def open(self, context: Any) -> Any:
        # Not at the top: importing Numba installs the manager, which imports this module.
        from numba import cuda

        if self.base is not None:
            raise ValueError("an IpcHandle cannot be opened in the process that made it")
        if self._address is not None:
            raise ValueError("this IpcHandle is open already")
        require_cuda("Numba")
        self._address = _native.import_memory(self.handle, int(context.device.id))
        pointer = ctypes.c_void_p(self._address + self.offset)
        return cuda.MemoryPointer(weakref.proxy(context), pointer, self.size, owner=self)

    open_direct = open

    def open_array(self, context: Any, shape: Any, dtype: Any, strides: Any = None) -> Any:
        from numba.cuda.cudadrv.devicearray import DeviceNDArray

        strides = dtype.itemsize if strides is None else strides
        return DeviceNDArray(shape, strides, dtype, gpu_data=self.open(context))

    def close(self) -> None:
        if self._address is None:
            raise ValueError("this IpcHandle is not open")
        _native.close_import(self._address)
        self._address = None
