"""CuPy's graph capture. It tells no allocator, so its two methods are wrapped."""

import functools
import threading
import weakref
from contextlib import ExitStack
from typing import Any

import cupy

from .. import _native
from . import require_cuda

_PER_THREAD_STREAM = 2

# The pool and the device of each capture under way, and what ends it if its stream is dropped.
_captures: dict[tuple[int, int], tuple[int, int, Any]] = {}


class Graph(cupy.cuda.Graph):  # type: ignore[misc]
    """A captured graph that keeps its pool. CuPy's class takes no attribute or weak reference."""

    def __init__(self, captured: Any, pool: int) -> None:
        self._captured = captured
        weakref.finalize(self, _native.release_pool, pool).atexit = False


def _forward(name: str) -> Any:
    """Methods are bound to the wrapper, so that `launch = graph.launch` keeps the pool too."""
    inherited = getattr(cupy.cuda.Graph, name)
    if not callable(inherited):
        return property(lambda self: getattr(self._captured, name))

    @functools.wraps(inherited)
    def method(self: Graph, *args: Any, **kwargs: Any) -> Any:
        return inherited(self._captured, *args, **kwargs)

    return method


def _key(stream: Any) -> tuple[int, int]:
    return stream.ptr, threading.get_ident() if stream.ptr == _PER_THREAD_STREAM else 0


def _abandon(key: tuple[int, int]) -> None:
    """A capture that stayed announced would keep freed memory from changing hands for good."""
    if capture := _captures.pop(key, None):
        pool, device, on_drop = capture
        on_drop.detach()
        _native.end_capture(pool, device)
        _native.release_pool(pool)


def install() -> None:
    for name in dir(cupy.cuda.Graph):
        if not name.startswith("_"):
            setattr(Graph, name, _forward(name))

    # The base that Stream shares with ExternalStream.
    streams = next(base for base in cupy.cuda.Stream.__mro__ if "begin_capture" in vars(base))
    begin, end = streams.begin_capture, streams.end_capture

    @functools.wraps(begin)
    def begin_capture(stream: Any, *args: Any, **kwargs: Any) -> None:
        require_cuda("CuPy")
        device = stream.device_id if stream.device_id >= 0 else cupy.cuda.runtime.getDevice()
        with ExitStack() as undo:
            pool = _native.create_pool(None)
            undo.callback(_native.release_pool, pool)
            _native.begin_capture(pool, device)
            undo.callback(_native.end_capture, pool, device)
            begin(stream, *args, **kwargs)
            _abandon(_key(stream))
            # An ExternalStream object may go while its stream captures on.
            owner = stream if isinstance(stream, cupy.cuda.Stream) else cupy
            on_drop = weakref.finalize(owner, _abandon, _key(stream))
            on_drop.atexit = False
            _captures[_key(stream)] = (pool, device, on_drop)
            undo.pop_all()

    @functools.wraps(end)
    def end_capture(stream: Any, *args: Any, **kwargs: Any) -> Any:
        capture = _captures.pop(_key(stream), None)
        if capture is None:
            return end(stream, *args, **kwargs)
        pool, device, on_drop = capture
        on_drop.detach()
        with ExitStack() as undo:
            undo.callback(_native.release_pool, pool)
            try:
                captured = end(stream, *args, **kwargs)
            finally:
                _native.end_capture(pool, device)
            undo.pop_all()
        return Graph(captured, pool)

    streams.begin_capture, streams.end_capture = begin_capture, end_capture
