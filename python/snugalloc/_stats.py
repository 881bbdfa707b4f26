"""Statistics. Each kind of memory on each device has a heap, and figures, of its own."""

from dataclasses import dataclass

from . import _native
from ._arguments import Kind, heap


@dataclass(frozen=True)
class Counter:
    current: int
    peak: int
    added: int
    removed: int


_NOTHING = Counter(0, 0, 0, 0)


@dataclass(frozen=True)
class Usage:
    live: Counter
    """Bytes requested and not freed."""
    allocated: Counter
    """The same, with each buffer at its capacity."""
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
    all: Usage
    small: Usage
    """Requests of up to 1 MiB."""
    large: Usage
    cached_bytes: int
    """Held or spilled, and reusable."""
    pending_bytes: int
    """Freed, and waiting for a stream."""
    allocations: int
    frees: int
    out_of_memory: int
    """Requests that failed."""
    driver_calls: int
    shortages: int
    """Requests that met a full device or limit, and had to try harder."""
    spilled: Counter = _NOTHING
    """Bytes of host memory that back device addresses. They are not among `held`."""
    moves: int = 0
    """Batches of pages that went between the device and the host."""
    moved_in_bytes: int = 0
    moved_out_bytes: int = 0
    moves_timed_out: int = 0
    """Moves that were given up, since queued work did not finish in time."""


def stats(device: int = 0, kind: Kind = "device") -> Stats:
    """All figures of one heap, taken at one instant. This starts the device."""
    usages, totals, spilled, moves = _native.stats(*heap(kind, device))
    both, small, large = (Usage(*(Counter(*counter) for counter in usage)) for usage in usages)
    return Stats(both, small, large, *totals, Counter(*spilled), *moves)


def active_memory(device: int = 0, kind: Kind = "device") -> int:
    """Bytes in live buffers, each at its capacity. A free lowers it at once."""
    return stats(device, kind).all.allocated.current


def peak_memory(device: int = 0, kind: Kind = "device") -> int:
    """The most active memory since the start, or since `reset_peak`."""
    return stats(device, kind).all.allocated.peak


def cache_memory(device: int = 0, kind: Kind = "device") -> int:
    """Bytes that are held for no live buffer: cached, or pending until a stream is done."""
    figures = stats(device, kind)
    return figures.cached_bytes + figures.pending_bytes


def reset_peak(device: int = 0, kind: Kind = "device") -> None:
    """Sets each peak to its current value."""
    _native.reset_peaks(*heap(kind, device))
