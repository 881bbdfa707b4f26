"""CuPy's two default pools, as views of snugalloc's heaps."""

import contextlib
import gc
import os
from typing import Any

import cupy

from .. import _native
from .._errors import InvalidArgumentError, OutOfMemoryError, UnsupportedError
from .._stats import Stats, stats
from . import require_cuda

_ERROR_MEMORY_ALLOCATION = 2
_DEVICE, _PINNED = _native.Kind.device, _native.Kind.pinned


class _Limit:
    """CuPy's limit for one device, on top of the hard limit that was set before."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._before: int | None = None
        self.size = 0
        self.is_met = True

    def set(self, size: int) -> None:
        if self._before is None:
            self._before = _native.hard_limit(_DEVICE, self._device)
        self.size = size
        try:
            self._apply(min(size or _native.UNLIMITED, self._before))
            self.is_met = True
        except InvalidArgumentError:
            self.is_met = False
            self.approach()
        if size == 0:
            self._before = None

    def approach(self) -> None:
        """As in CuPy, a limit below what is in use stops growth until enough has been freed."""
        usage = stats(self._device).all
        if usage.allocated.current <= self.size < usage.held.current:
            _native.trim(_DEVICE, self._device, 0)
        held = stats(self._device).all.held.current
        self._apply(max(self.size, held))
        self.is_met = held <= self.size

    def _apply(self, size: int) -> None:
        _native.set_hard_limit(_DEVICE, self._device, size)


class DevicePool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """The figures are of the whole heap of the current device, whichever framework uses it."""

    def __init__(self) -> None:
        super().__init__()
        self._limits: dict[int, _Limit] = {}

    def malloc(self, size: int) -> Any:
        device = cupy.cuda.runtime.getDevice()
        limit = self._limits.get(device) or self._start(device)
        if not limit.is_met:
            limit.approach()
        allocation = _allocate(_DEVICE, size, device, _native.Users.own_stream)
        memory = cupy.cuda.UnownedMemory(allocation.address, size, allocation, device)
        return cupy.cuda.MemoryPointer(memory, 0)

    def free_all_blocks(self, stream: Any = None) -> None:
        """No memory is one stream's."""
        _native.trim(_DEVICE, _current_device(), 0)

    def n_free_blocks(self) -> int:
        return _free_pieces(stats(_current_device()))

    def used_bytes(self) -> int:
        return stats(_current_device()).all.allocated.current

    def free_bytes(self) -> int:
        usage = stats(_current_device()).all
        return usage.held.current - usage.allocated.current

    def total_bytes(self) -> int:
        return stats(_current_device()).all.held.current

    def set_limit(self, size: float | None = None, fraction: float | None = None) -> None:
        self._limit().set(_limit_in_bytes(_current_device(), size, fraction))

    def get_limit(self) -> int:
        return self._limit().size

    def _limit(self) -> _Limit:
        device = _current_device()
        return self._limits.get(device) or self._start(device)

    def _start(self, device: int) -> _Limit:
        require_cuda("CuPy")
        limit = _Limit(device)
        if text := os.environ.get("CUPY_GPU_MEMORY_LIMIT"):
            fraction = float(text[:-1]) / 100 if text.endswith("%") else None
            limit.set(_limit_in_bytes(device, int(text) if fraction is None else None, fraction))
        # CuPy enables peer access itself, and tells no allocator. A device that reads another's
        # array has arrays of its own. Of two that start at once, the later sees the earlier.
        limit = self._limits.setdefault(device, limit)
        for other in list(self._limits):
            _grant(device, other)
            _grant(other, device)
        return limit


class PinnedPool(cupy.cuda.PinnedMemoryPool):  # type: ignore[misc]
    def malloc(self, size: int) -> Any:
        # CuPy keeps a pinned buffer alive for as long as its own copies use it.
        allocation = _allocate(_PINNED, size, _current_device(), _native.Users.host)
        return cupy.cuda.PinnedMemoryPointer(_PinnedMemory(allocation, size), 0)

    def free_all_blocks(self) -> None:
        _native.trim(_PINNED, _current_device(), 0)

    def n_free_blocks(self) -> int:
        return _free_pieces(stats(_current_device(), "pinned"))


class _PinnedMemory:
    """As much of cupy.cuda.PinnedMemory as its pointers use."""

    def __init__(self, allocation: _native.Allocation, size: int) -> None:
        self._allocation = allocation
        self.ptr = allocation.address
        self.size = size

    def __int__(self) -> int:
        return self.ptr


def _current_device() -> int:
    require_cuda("CuPy")
    return int(cupy.cuda.runtime.getDevice())


def _free_pieces(figures: Stats) -> int:
    """How many pages of the usual size the cache would fill."""
    held, pieces = figures.all.held.current, figures.all.pieces.current
    return (held - figures.all.allocated.current) * pieces // held if held else 0


def _limit_in_bytes(device: int, size: float | None, fraction: float | None) -> int:
    if fraction is not None:
        if size is not None:
            raise ValueError("a memory limit takes a size or a fraction, not both")
        if not 0 <= fraction <= 1:
            raise ValueError(f"the memory limit's fraction must be from 0 to 1, not {fraction}")
        size = fraction * _native.device_memory(device)[1]
    if size is not None and size < 0:
        raise ValueError(f"the memory limit must not be negative, and is {size}")
    return int(size or 0)


def _grant(device: int, peer: int) -> None:
    # Where the hardware cannot, CuPy refuses to use the one's arrays on the other.
    with contextlib.suppress(UnsupportedError):
        _native.grant_peer_access(device, peer)


def _allocate(
    kind: _native.Kind, size: int, device: int, users: _native.Users
) -> _native.Allocation:
    # As with CuPy's own pool, a buffer belongs to the stream that it was allocated on.
    request = (kind, size, device, cupy.cuda.get_current_stream().ptr, users)
    try:
        return _native.Allocation(*request)
    except OutOfMemoryError:
        gc.collect()
    try:
        return _native.Allocation(*request)
    except OutOfMemoryError as error:
        if kind is _PINNED:  # On this error, CuPy copies without pinned memory.
            theirs = cupy.cuda.runtime.CUDARuntimeError(_ERROR_MEMORY_ALLOCATION)
        else:
            theirs = cupy.cuda.memory.OutOfMemoryError(size, stats(device).all.live.current)
        theirs.args = (f"Out of memory allocating {size:,} bytes. snugalloc: {error}",)
        raise theirs from None
