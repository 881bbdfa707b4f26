"""Tagged pools, and putting them to sleep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from . import _native
from ._arguments import text
from ._errors import InvalidArgumentError

_SPILL_FLAGS = {None: 0, "never": _native.STAY_ON_DEVICE, "first": _native.SPILL_FIRST}
_pools: dict[tuple[str, int], int] = {}


@dataclass(frozen=True)
class PoolInfo:
    live_bytes: int
    """Asleep or not."""
    held_bytes: int
    saved_bytes: int
    """Contents kept on the host."""
    asleep: bool


@contextmanager
def pool(tag: str, *, spill: Literal["never", "first"] | None = None) -> Iterator[None]:
    """Device memory that this thread allocates in the block, by any framework, bears the tag.

    Where spilling is on, `spill` says that it never goes to the host, or goes before any other.
    """
    if spill is not None and text("spill", spill) not in _SPILL_FLAGS:
        raise InvalidArgumentError(f"spill must be 'never', 'first' or None, not {spill!r}")
    previous = _native.use_pool(_pool_of(_checked(tag), _SPILL_FLAGS[spill]))
    try:
        yield
    finally:
        _native.use_pool(previous)


def sleep(tag: str, keep_contents: bool = True) -> None:
    """Gives back the tag's pages and keeps its addresses, which must not be touched until `wake`.

    It waits for queued work first. The contents are saved to pinned memory, or dropped.
    """
    _native.sleep(_checked(tag), 0 if keep_contents else _native.DROP_CONTENTS)


def wake(tag: str) -> None:
    """Backs the addresses again. If that fails they are still asleep, with the saved data whole."""
    _native.wake(_checked(tag))


def pool_info(tag: str) -> PoolInfo:
    """Sums over all devices."""
    return PoolInfo(*_native.tag_info(_checked(tag)))


def _checked(tag: str) -> str:
    if not text("tag", tag):
        raise InvalidArgumentError("tag must not be empty")
    return tag


def _pool_of(tag: str, flags: int) -> int:
    # With no lock, which a fork could leave held: of two threads' pools, the first one stays.
    if (tag, flags) not in _pools:
        made = _native.create_pool(tag, flags)
        if _pools.setdefault((tag, flags), made) != made:
            _native.release_pool(made)
    return _pools[tag, flags]
