"""Limits, in bytes, with None for no limit. Each setter acts at once and returns the old value."""

from collections.abc import Callable

from . import _native
from ._arguments import Kind, heap, whole_number


def clear_cache(device: int = 0, kind: Kind = "device") -> None:
    """Gives free memory back to the driver. Waits for earlier frees if it must."""
    _native.trim(*heap(kind, device), 0)


def set_hard_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Held memory never exceeds this. Fails if live buffers need more."""
    return _set(_native.set_hard_limit, limit, device, kind)


def set_memory_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Held memory beyond this is not kept as cache, but live buffers may exceed it."""
    return _set(_native.set_memory_limit, limit, device, kind)


def set_cache_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """A free that leaves more than this cached trims, and may wait. Zero turns the cache off."""
    return _set(_native.set_cache_limit, limit, device, kind)


def set_release_threshold(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """While more than this is cached, each free releases what is idle."""
    return _set(_native.set_release_threshold, limit, device, kind)


def set_wired_limit(limit: int | None, device: int = 0, kind: Kind = "device") -> int | None:
    """Keeps up to this much of a host heap from being swapped out. Elsewhere it has no effect."""
    return _set(_native.set_wired_limit, limit, device, kind)


def _set(
    setter: Callable[[_native.Kind, int, int], int], limit: int | None, device: int, kind: Kind
) -> int | None:
    size = _native.UNLIMITED if limit is None else whole_number("limit", limit, _native.UNLIMITED)
    old = setter(*heap(kind, device), size)
    return None if old == _native.UNLIMITED else old
