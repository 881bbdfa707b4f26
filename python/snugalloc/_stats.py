"""Statistics. Each kind of memory on each device has a heap, and figures, of its own."""

from dataclasses import dataclass

from . import _native
from ._arguments import Kind, heap


@dataclass(frozen=True)
class Counter:
    """One figure over time."""

    current: int
    """The value now."""
    peak: int
    """The highest value since the start, or since `reset_peak`."""
    added: int
    """The sum of all increases."""
    removed: int
    """The sum of all decreases."""


_NOTHING = Counter(0, 0, 0, 0)


@dataclass(frozen=True)
class Usage:
    """The memory of one class of requests."""

    live: Counter
    """Bytes requested and not freed."""
    allocated: Counter
    """Live bytes, with each buffer rounded up to its capacity."""
    active: Counter
    """Bytes allocated or pending."""
    held: Counter
    """Bytes taken from the driver."""
    buffers: Counter
    """The number of live buffers."""
    pieces: Counter
    """The number of held pages, or of driver allocations."""


@dataclass(frozen=True)
class Stats:
    """All figures of one heap, as `stats` returns them."""

    all: Usage
    """The memory of all requests."""
    small: Usage
    """The memory of requests of up to 1 MiB."""
    large: Usage
    """The memory of larger requests."""
    cached_bytes: int
    """Bytes that are held or spilled, and reusable."""
    pending_bytes: int
    """Bytes that are freed, and waiting for a stream."""
    allocations: int
    """The number of buffers allocated."""
    frees: int
    """The number of buffers freed."""
    out_of_memory: int
    """The number of requests that failed."""
    driver_calls: int
    """The number of driver calls on memory, not those on streams and events."""
    shortages: int
    """The number of requests that met a full device or limit, and had to make room."""
    spilled: Counter = _NOTHING
    """Bytes of host memory that back device addresses. `held` excludes them."""
    moves: int = 0
    """The number of batches of pages moved between the device and the host."""
    moved_in_bytes: int = 0
    """Bytes that those moves copied to the device."""
    moved_out_bytes: int = 0
    """Bytes that they copied to the host."""
    moves_timed_out: int = 0
    """The number of moves given up because queued work did not finish in time."""


def stats(device: int = 0, kind: Kind = "device") -> Stats:
    """Returns all figures of one heap, taken at one instant, as in `stats().all.live.current`."""
    usages, totals, spilled, moves = _native.stats(*heap(kind, device))
    both, small, large = (Usage(*(Counter(*counter) for counter in usage)) for usage in usages)
    return Stats(both, small, large, *totals, Counter(*spilled), *moves)


def active_memory(device: int = 0, kind: Kind = "device") -> int:
    """Returns the bytes in live buffers, each at its capacity. A free lowers this at once.

    This is `Usage.allocated`. Unlike `Usage.active`, it excludes pending memory.
    """
    return stats(device, kind).all.allocated.current


def peak_memory(device: int = 0, kind: Kind = "device") -> int:
    """Returns the highest `active_memory` since the start, or since `reset_peak`."""
    return stats(device, kind).all.allocated.peak


def cache_memory(device: int = 0, kind: Kind = "device") -> int:
    """Returns the bytes that are kept for no live buffer: those cached, and those pending."""
    figures = stats(device, kind)
    return figures.cached_bytes + figures.pending_bytes


def reset_peak(device: int = 0, kind: Kind = "device") -> None:
    """Sets each peak to its current value."""
    _native.reset_peaks(*heap(kind, device))
