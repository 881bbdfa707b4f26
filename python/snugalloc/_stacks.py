"""Giving Python's call stacks to the allocator. See docs/stacks.md."""

import atexit
import functools
import sys

from . import _native
from ._boot import _snugalloc_watcher


def heed_settings() -> bool:
    """Whether Python's stacks are taken."""
    return _snugalloc_watcher.wants_stacks() and _start()


@functools.cache
def _start() -> bool:
    if not _native.start_taking_stacks():
        sys.stderr.write(
            "snugalloc: stacks are native ones, since those of this Python cannot be read; "
            "use one from 3.10 to 3.15 that is not free-threaded\n"
        )
        return False
    atexit.register(_native.stop_taking_stacks)
    return True
