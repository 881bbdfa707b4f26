"""What the sleep interfaces ask of PyTorch, over the model GPU."""

import contextlib
import os
import sys
from types import SimpleNamespace

import numpy as np

from snugalloc import Buffer, _native

sys.modules["snugalloc.adapters.torch"] = SimpleNamespace(install=lambda: None)
version = SimpleNamespace(cuda="13.0", hip=None)
_queued = []


class Tensor:
    """Bytes on the device."""

    is_cuda, dtype = True, np.uint8

    def __init__(self, size, value):
        cuda.init()
        self.buffer, self.nbytes, self.shape = Buffer(size), size, (size,)
        self.fill(value)

    def fill(self, value):
        staged = np.resize(np.asarray(value, np.uint8), self.nbytes)
        _native.copy(self.buffer.address, staged.ctypes.data, self.nbytes, 0, 0)
        _native.synchronize(0, 0)

    def holds(self, value):
        found = np.from_dlpack(self.buffer, device="cpu")
        return np.array_equal(found, np.resize(np.asarray(value, np.uint8), self.nbytes))

    def data_ptr(self):
        return self.buffer.address

    def is_contiguous(self):
        return True

    def stride(self):
        return (1,)


class HostTensor(np.ndarray):
    clone = np.ndarray.copy

    def as_strided(self, shape, _strides):
        return self.reshape(shape)


def frombuffer(memory, dtype):
    return np.frombuffer(memory, dtype).view(HostTensor)


def _init():
    while _queued:
        _queued.pop(0)()


def _current_device():
    _init()
    return 0


cuda = SimpleNamespace(
    init=_init,
    _lazy_call=_queued.append,
    current_device=_current_device,
    get_allocator_backend=lambda: os.environ.get("FAKE_ALLOCATOR", "snugalloc"),
    MemPool=object,
    use_mem_pool=contextlib.nullcontext,
    empty_cache=lambda: _native.trim(_native.Kind.device, 0, 0),
)
