"""Which memory each thread allocates from."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from typing import Any

from ... import _native
from ..._errors import UnsupportedError
from .. import routing
from . import config, memory
from .config import Config


class _Thread(threading.local):
    chosen: Config | None = None
    in_region = False


_thread = _Thread()


def heed_variables() -> None:
    """Runs as PyTorch starts CUDA, and so before its first tensor."""
    _silence_real_library()
    if config.initial().interesting_region:
        memory.of_process().cover_all_threads()


def current() -> Config:
    return _thread.chosen or config.initial()


def change(wanted: Config) -> None:
    """For good, as the setters of the C interface do."""
    if wanted == current():
        _silence_real_library()
        return
    if _thread.in_region:
        raise UnsupportedError(
            "the tms_set functions cannot change a region from inside; nest region() or disable()"
        )
    _native.use_pool(pool_for(wanted))
    _thread.chosen = wanted


@contextlib.contextmanager
def region(wanted: Config, mem_pool: Any = None) -> Iterator[None]:
    pool = pool_for(wanted)
    route = routing.thread_in(pool) if mem_pool is None else routing.tensors_in(pool, mem_pool)
    before = _thread.chosen, _thread.in_region
    _thread.chosen, _thread.in_region = wanted, True
    try:
        with route:
            yield
    finally:
        _thread.chosen, _thread.in_region = before


def pool_for(wanted: Config) -> int:
    _silence_real_library()
    if not wanted.interesting_region:
        return _native.NO_POOL
    return memory.of_process().group_of(wanted).pool


def _silence_real_library() -> None:
    """A launcher may have preloaded it. Under TMS_INIT_ENABLE it would take this thread's calls of
    cudaMalloc, and give memory that nothing pauses and that no other process can open."""
    if config.initial().interesting_region:
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).tms_set_interesting_region(False)
