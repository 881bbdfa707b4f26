"""What `snugalloc run --summary` prints as each process ends."""

import atexit
import os
import sys
from collections.abc import Iterator

from . import _cuda, _native, _process
from ._arguments import Kind
from ._buffer import Buffer
from ._errors import Error
from ._stats import Stats, stats

_KINDS: tuple[Kind, ...] = ("device", "managed", "pinned")
_printed_by = 0


def print_at_exit_if_asked() -> None:
    if os.environ.get("SNUGALLOC_SUMMARY") == "1":
        atexit.register(_print)
        _process.at_end_of_workers(_print)


def _print() -> None:
    global _printed_by
    if _printed_by == os.getpid() or not _process.may_be_asked():
        return
    _printed_by = os.getpid()
    rank = f", rank {os.environ['RANK']}" if "RANK" in os.environ else ""
    lines = [
        f"snugalloc: process {os.getpid()}{rank}, {heap}: {_describe(figures)}\n"
        for heap, figures in _used_heaps()
    ]
    # One write, so that the lines of several ranks do not mix.
    if lines and sys.stderr is not None:
        sys.stderr.write("".join(lines))


def _used_heaps() -> Iterator[tuple[str, Stats]]:
    # In a child forked after the driver started, each call fails: the memory is its parent's.
    try:
        backend = _native.backend()
        devices = [device for device in range(_native.device_count()) if _is_started(device)]
    except Error:
        return
    for device in devices:
        for kind in _KINDS:
            try:
                figures = stats(device, kind)
            except Error:
                continue
            if figures.allocations or figures.out_of_memory or figures.all.held.peak:
                yield f"{backend}:{device}{'' if kind == 'device' else ' ' + kind}", figures


def _is_started(device: int) -> bool:
    """Asking for a GPU's statistics would make a context on it."""
    backend = _native.backend()
    if backend == "cuda":
        return _cuda.is_started(device)
    # SYCL has one context for all devices, which is there already.
    return backend != "hip" or device in Buffer._devices_used


def _describe(figures: Stats) -> str:
    live, held = figures.all.live.peak, figures.all.held.peak
    return (
        f"peak live {_size(live)}, peak held {_size(held)}"
        + (f" ({held / live:.3f}x)" if live >> 20 else "")
        + (f", peak spilled {_size(figures.spilled.peak)}" if figures.spilled.peak else "")
        + f", {figures.allocations} allocations, {figures.driver_calls} driver calls"
        + (f", {figures.out_of_memory} out of memory" if figures.out_of_memory else "")
        + _describe_moves(figures)
    )


def _describe_moves(figures: Stats) -> str:
    if not figures.moves and not figures.moves_timed_out:
        return ""
    return (
        f"; {figures.moves} moves took {_size(figures.moved_out_bytes)} to the host"
        f" and {_size(figures.moved_in_bytes)} back"
    ) + (f", and {figures.moves_timed_out} more timed out" if figures.moves_timed_out else "")


def _size(size: int) -> str:
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >> shift:
            return f"{size / (1 << shift):.2f} {unit}"
    return f"{size} B"
