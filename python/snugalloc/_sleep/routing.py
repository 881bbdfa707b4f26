"""Sending PyTorch's allocations to a pool."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .. import _native
from .._errors import InstallError


def require_adapter(user: str) -> None:
    if not torch.version.cuda and not torch.version.hip:
        raise InstallError(f"{user} needs a build of PyTorch for CUDA or ROCm")
    if (backend := torch.cuda.get_allocator_backend()) != "snugalloc":
        raise InstallError(
            f"{user} would put nothing to sleep, since PyTorch's allocator is {backend!r}. Start "
            "the program with 'snugalloc run'; 'snugalloc info' says whether there is a GPU."
        )


@contextmanager
def thread_in(pool: int) -> Iterator[None]:
    previous = _native.use_pool(pool)
    try:
        yield
    finally:
        _native.use_pool(previous)


@contextmanager
def tensors_in(pool: int, mem_pool: Any) -> Iterator[None]:
    """The MemPool, which takes the pool's tag at its first use, goes before any outer MemPool or
    capture on the current device. The thread's pool serves the other devices."""
    with thread_in(pool), torch.cuda.use_mem_pool(mem_pool):
        yield


@contextmanager
def graph_in(pool: int, graph: Any, shared: Any, **options: Any) -> Iterator[None]:
    """A capture whose memory takes the pool's tag, unless `shared` has been used before.

    The capture must begin outside the pool: it allocates the random generator's state, which all
    other graphs use too. So its own pool is given the tag beforehand.
    """
    handle = torch.cuda.graph_pool_handle() if shared is None else shared
    capture = torch.cuda.graph(graph, pool=handle, **options)
    device = capture.capture_stream.device.index
    with thread_in(pool):
        torch._C._cuda_beginAllocateCurrentThreadToPool(device, handle)
    try:
        torch._C._cuda_endAllocateToPool(device, handle)
        with capture:
            yield
    finally:
        torch._C._cuda_releasePool(device, handle)
