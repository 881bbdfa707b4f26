"""Giving Python's call stacks to the allocator. See docs/stacks.md."""

import atexit
import functools
import importlib.util
import sys

from ._boot import _snugalloc_watcher


def heed_settings() -> bool:
    """Whether Python's stacks are taken."""
    return _snugalloc_watcher.wants_stacks() and _start()


@functools.cache
def _start() -> bool:
    # A wheel also runs on releases of Python that came after it, and has no such module for them.
    if importlib.util.find_spec("._frames", __package__) is not None:
        from . import _frames

        if _frames.start_taking_stacks():
            atexit.register(_frames.stop_taking_stacks)
            return True
    sys.stderr.write(
        "snugalloc: stacks are native ones, since those of this Python cannot be read; "
        "use one from 3.10 to 3.15 that is not free-threaded\n"
    )
    return False
