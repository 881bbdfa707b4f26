"""Keeps mapped pages from NCCL when a `MemPool` is registered.

NCCL would keep their addresses registered after the pages have gone, and its older releases take
one page for a whole buffer. It gets driver allocations instead.
"""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any

from .._errors import Error, UnsupportedError


def guard_registration(adapter: ctypes.CDLL) -> None:
    group = getattr(sys.modules.get("torch.distributed"), "ProcessGroupNCCL", None)
    if group is None:
        return
    register, deregister = group.register_mem_pool, group.deregister_mem_pool

    @functools.wraps(register)
    def register_mem_pool(self: Any, pool: Any, *more: Any, **named: Any) -> Any:
        # In PyTorch 2.8 it is the pool that is symmetric, and later the registration.
        symmetric = more[0] if more else named.get("symm", getattr(pool, "is_symmetric", False))
        _prepare(adapter, pool, symmetric)
        with _pages_hidden(adapter):
            return register(self, pool, *more, **named)

    @functools.wraps(deregister)
    def deregister_mem_pool(self: Any, pool: Any) -> Any:
        with _pages_hidden(adapter):
            return deregister(self, pool)

    group.register_mem_pool, group.deregister_mem_pool = register_mem_pool, deregister_mem_pool


def _prepare(adapter: ctypes.CDLL, pool: Any, symmetric: bool) -> None:
    ready = adapter.snug_torch_prepare_to_register(
        *map(ctypes.c_uint64, pool.id), ctypes.c_bool(symmetric)
    )
    if ready < 0:
        raise Error("cannot make the pool keep its memory; the cause is on stderr")
    if not ready:
        raise UnsupportedError(
            "on snugalloc, a MemPool for symmetric memory needs its own allocator, as in "
            "MemPool(backend.mem_allocator), or must be registered before its first use"
        )
    if any(each["is_expandable"] and each["allocated_size"] for each in pool.snapshot()):
        _say_that_tensors_are_left_out()


@functools.cache
def _say_that_tensors_are_left_out() -> None:
    print(
        "snugalloc: this MemPool has tensors from before its registration. NCCL treats them as "
        "unregistered, which can be slower. Register the pool before its first use, or make it "
        "with MemPool(backend.mem_allocator).",
        file=sys.stderr,
    )


@contextlib.contextmanager
def _pages_hidden(adapter: ctypes.CDLL) -> Iterator[None]:
    adapter.snug_torch_hide_pages(ctypes.c_bool(True))
    try:
        yield
    finally:
        adapter.snug_torch_hide_pages(ctypes.c_bool(False))
