"""A memory allocator for GPUs and the host, with one heap under PyTorch, CuPy and Numba.

Importing it starts no driver and imports no framework. See docs/reference/python.md.
"""

from typing import TYPE_CHECKING

from . import _cxx, _native, _recording, _stacks, _summary
from ._buffer import Buffer
from ._errors import (
    Error,
    InstallError,
    InvalidArgumentError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from ._install import install
from ._limits import (
    clear_cache,
    set_cache_limit,
    set_hard_limit,
    set_memory_limit,
    set_release_threshold,
    set_wired_limit,
)
from ._pools import PoolInfo, pool, pool_info, sleep, wake
from ._recording import mark_step, record
from ._spilling import make_resident
from ._stats import (
    Counter,
    Stats,
    Usage,
    active_memory,
    cache_memory,
    peak_memory,
    reset_peak,
    stats,
)

__all__ = [
    "Buffer",
    "Counter",
    "Error",
    "InstallError",
    "InvalidArgumentError",
    "OutOfMemoryError",
    "PoolInfo",
    "Stats",
    "UnavailableError",
    "UnsupportedError",
    "Usage",
    "active_memory",
    "cache_memory",
    "clear_cache",
    "install",
    "make_resident",
    "mark_step",
    "peak_memory",
    "pool",
    "pool_info",
    "record",
    "reset_peak",
    "set_cache_limit",
    "set_hard_limit",
    "set_memory_limit",
    "set_release_threshold",
    "set_wired_limit",
    "sleep",
    "stats",
    "wake",
]
__version__: str = _native.version()

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> type:
        # What Numba looks for under NUMBA_CUDA_MEMORY_MANAGER=snugalloc.
        if name == "_numba_memory_manager":
            from .adapters.numba_manager import MemoryManager

            return MemoryManager
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


del TYPE_CHECKING, _cxx
_summary.print_at_exit_if_asked()
_recording.heed_settings()
_stacks.heed_settings()
