"""Streams as Python libraries pass them."""

from typing import Any

from . import _cuda, _native
from ._arguments import whole_number

DEFAULT = 0
_CUDA_LEGACY = 1
_CUDA_PER_THREAD = 2


def handle_of(stream: Any) -> int:
    """Takes None, a handle, or a stream of PyTorch, CuPy, Numba or cuda.core."""
    if stream is None:
        return DEFAULT
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__  # A property in the protocol's first form.
        stream = (protocol() if callable(protocol) else protocol)[1]
    else:
        for attribute in ("cuda_stream", "sycl_queue", "ptr", "handle"):
            if hasattr(stream, attribute):
                found = getattr(stream, attribute)
                stream = getattr(found, "value", found) or DEFAULT
                break
    handle = whole_number("stream", stream, _native.ANY_STREAM - 1)
    # A buffer may move between threads. The legacy stream is in order with every thread's own.
    if handle in (_CUDA_LEGACY, _CUDA_PER_THREAD) and _native.backend() == "cuda":
        return DEFAULT
    return handle


def for_array_interface(handle: int) -> int:
    """That interface forbids zero."""
    return handle or _CUDA_LEGACY


def order(device: int, first: int, then: int) -> None:
    """What is queued on `then` from now on runs after what is queued on `first` so far."""
    if first == then:
        return
    if _native.backend() == "cuda":
        _cuda.order(device, first, then)
    else:
        _native.synchronize(device, first)
