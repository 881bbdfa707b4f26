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
    """The memory that has one tag, as `pool_info` returns it."""

    live_bytes: int
    """Bytes in live buffers, asleep or not."""
    held_bytes: int
    """Bytes taken from the driver."""
    saved_bytes: int
    """Bytes saved on the host."""
    asleep: bool
    """Whether the tag is asleep."""


@contextmanager
def pool(tag: str, *, spill: Literal["never", "first"] | None = None) -> Iterator[None]:
    """Tags the device memory that this thread allocates in the block, through any framework.

    For example::

        with snugalloc.pool("model"):
            model = load_model().cuda()
            with torch.cuda.graph(graph):  # The graph's pool takes the tag too.
                output = model(inputs)

        snugalloc.sleep("model")  # Others can now use the memory.
        snugalloc.wake("model")
        graph.replay()

    Blocks may nest, and the innermost one counts. The tag belongs to the thread, so it does not
    cover what PyTorch's backward pass allocates. PyTorch's cuBLAS workspaces stay out of the pool.

    If spilling is on, `spill="never"` keeps the memory on the device, and `spill="first"` sends it
    to the host before any other. The choice also applies to graphs captured in the block.
    """
    if spill is not None and text("spill", spill) not in _SPILL_FLAGS:
        raise InvalidArgumentError(f"spill must be 'never', 'first' or None, not {spill!r}")
    previous = _native.use_pool(_pool_of(_checked(tag), _SPILL_FLAGS[spill]))
    try:
        yield
    finally:
        _native.use_pool(previous)


def sleep(tag: str, keep_contents: bool = True) -> None:
    """Releases the pages of the memory with this tag, and keeps its addresses.

    It waits for queued work, and then saves the contents to pinned memory unless `keep_contents` is
    false. Touching the memory before `wake` is an illegal address. See `snug_sleep` for the rules.
    """
    _native.sleep(_checked(tag), 0 if keep_contents else _native.DROP_CONTENTS)


def wake(tag: str) -> None:
    """Maps new pages at the tag's addresses, and copies the saved contents back.

    If that fails, the memory is still asleep and the saved contents are intact. See `snug_wake` for
    the rules.
    """
    _native.wake(_checked(tag))


def pool_info(tag: str) -> PoolInfo:
    """Returns the totals of the memory with this tag, on all devices."""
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
