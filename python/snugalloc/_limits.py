"""Limits, in bytes, with None for no limit. Each setter acts at once and returns the old value."""

from collections.abc import Callable

from . import _native
from ._arguments import Kind, heap, whole_number


def clear_cache(device: int = 0, kind: Kind = "device") -> None:
    """Releases all free memory to the driver, waiting for earlier frees if necessary."""
    _native.trim(*heap(kind, device), 0)


def set_hard_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Sets the limit that held memory never exceeds. Raises if live buffers need more."""
    return _set(_native.set_hard_limit, limit, device, kind)


def set_memory_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Sets the soft limit, beyond which no cache is kept. Live buffers may exceed it."""
    return _set(_native.set_memory_limit, limit, device, kind)


def set_cache_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Sets the most that a free may leave cached, even if it has to wait. Zero means no cache."""
    return _set(_native.set_cache_limit, limit, device, kind)


def set_release_threshold(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Sets the amount of cache above which each free releases idle memory."""
    return _set(_native.set_release_threshold, limit, device, kind)


def set_wired_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Keeps up to this much of a `host` heap from being swapped out. Other heaps ignore it."""
    return _set(_native.set_wired_limit, limit, device, kind)


def _set(
    setter: Callable[[_native.Kind, int, int], int], limit: int | None, device: int, kind: Kind
) -> int | None:
    size = _native.UNLIMITED if limit is None else whole_number("limit", limit, _native.UNLIMITED)
    old = setter(*heap(kind, device), size)
    return None if old == _native.UNLIMITED else old
