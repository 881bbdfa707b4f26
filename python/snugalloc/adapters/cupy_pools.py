"""CuPy's two default pools, as views of snugalloc's heaps."""

import contextlib
import gc
import os
import threading
from dataclasses import dataclass, field
from typing import Any

import cupy

from .. import _native
from .._errors import OutOfMemoryError, UnsupportedError
from .._stats import Stats, cache_memory, stats
from . import require_cuda

_ERROR_MEMORY_ALLOCATION = 2
_ALIGNMENT = 512
_DEVICE, _PINNED = _native.Kind.device, _native.Kind.pinned
_starting = threading.RLock()


@dataclass
class _Share:
    """What CuPy has of one device's heap. Its limit does not bind the other frameworks."""

    limit: int
    used: _native.Tally = field(default_factory=_native.Tally)
    added: int = 0
    """The bytes that the heap had taken from the driver, in all, at the last look."""


class DevicePool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """The cache is the whole heap's, whichever framework has left it."""

    def __init__(self) -> None:
        super().__init__()
        self._shares: dict[int, _Share] = {}

    def malloc(self, size: int) -> Any:
        device = cupy.cuda.runtime.getDevice()
        share = self._shares.get(device) or self._start(device)
        rounded = -(-size // _ALIGNMENT) * _ALIGNMENT
        if share.limit:
            _check_limit(share, rounded)
        allocation = _allocate(_DEVICE, size, device)
        share.used.charge(allocation, rounded)
        if share.limit:
            _trim_to_limit(share, device)
        memory = cupy.cuda.UnownedMemory(allocation.address, size, allocation, device)
        return cupy.cuda.MemoryPointer(memory, 0)

    def free_all_blocks(self, stream: Any = None) -> None:
        """No memory is one stream's."""
        _native.trim(_DEVICE, _current_device(), 0)

    def n_free_blocks(self) -> int:
        return _free_pieces(stats(_current_device()))

    def used_bytes(self) -> int:
        return self._share().used.bytes

    def free_bytes(self) -> int:
        return cache_memory(_current_device())

    def total_bytes(self) -> int:
        return self.used_bytes() + self.free_bytes()

    def set_limit(self, size: float | None = None, fraction: float | None = None) -> None:
        self._share().limit = _limit_in_bytes(_current_device(), size, fraction)

    def get_limit(self) -> int:
        return self._share().limit

    def _share(self) -> _Share:
        device = _current_device()
        return self._shares.get(device) or self._start(device)

    def _start(self, device: int) -> _Share:
        require_cuda("CuPy")
        text = os.environ.get("CUPY_GPU_MEMORY_LIMIT") or "0"
        fraction = float(text[:-1]) / 100 if text.endswith("%") else None
        limit = _limit_in_bytes(device, int(text) if fraction is None else None, fraction)
        # CuPy enables peer access itself, and tells no allocator. A device that reads another's
        # array has arrays of its own.
        with _starting:
            for other in list(self._shares):
                _grant(device, other)
                _grant(other, device)
            return self._shares.setdefault(device, _Share(limit))


class PinnedPool(cupy.cuda.PinnedMemoryPool):  # type: ignore[misc]
    def malloc(self, size: int) -> Any:
        allocation = _allocate(_PINNED, size, _current_device())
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
    return (figures.cached_bytes + figures.pending_bytes) * pieces // held if held else 0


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


def _check_limit(share: _Share, size: int) -> None:
    if share.used.bytes + size > share.limit:
        gc.collect()
    if share.used.bytes + size > share.limit:
        raise cupy.cuda.memory.OutOfMemoryError(size, share.used.bytes, share.limit)


def _trim_to_limit(share: _Share, device: int) -> None:
    """After growth beyond the limit, unless the cache may be another framework's."""
    usage = stats(device).all
    held, grown = usage.held.current, usage.held.added != share.added
    share.added = usage.held.added
    if grown and held > share.limit and usage.live.current <= share.used.bytes:
        _native.trim(_DEVICE, device, max(share.limit - share.used.bytes, 0))


def _allocate(kind: _native.Kind, size: int, device: int) -> _native.Allocation:
    # As with CuPy's own pool, a buffer belongs to the stream that it was allocated on.
    request = (kind, size, device, cupy.cuda.get_current_stream().ptr, _native.Users.own_stream)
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
