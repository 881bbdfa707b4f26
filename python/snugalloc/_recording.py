"""Recording what the allocator is asked. See docs/recording.md."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from . import _native, _process
from ._arguments import text
from ._boot import _snugalloc_watcher
from ._errors import Error

_waiting: list[Callable[[], None]] = []
_has_recorded = False
_marks_own_steps = False


@contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Records the allocations in the block to a file, starting with the buffers that are live.

    For example::

        with snugalloc.record("job.snug"):
            for batch in batches:
                train(batch)
                snugalloc.mark_step()

    The recording covers all threads, devices and frameworks of this process. If a write fails, the
    end of the block raises the error. See `snug_start_recording` for how the file is named, and
    `docs/recording.md` for the rest.
    """
    name = text("path", os.fspath(path) if isinstance(path, os.PathLike) else path)
    _native.start_recording(os.fsencode(name))
    try:
        _note_recording()
        yield
    except BaseException:
        # A write error is on stderr already, and must not hide this one.
        with suppress(Error):
            _native.stop_recording()
        raise
    _native.stop_recording()


def mark_step() -> None:
    """Marks the end of a step of the job in the recording. With no recording it does nothing.

    Until the program first calls this, PyTorch on CUDA marks a step after each step of an
    optimizer, except inside `torch.compile` or a graph's replay.
    """
    global _marks_own_steps
    _marks_own_steps = True
    # C code may have started one. Asking must not set the allocator up, and start a driver.
    if _has_recorded or _process.may_be_asked():
        _native.mark_step()


def mark_step_for_program() -> None:
    """For an adapter's guess at where steps end, which yields to the program's own marks."""
    if not _marks_own_steps:
        _native.mark_step()


def when_recording(action: Callable[[], None]) -> None:
    """Runs `action` once, as soon as this process is known to record."""
    if _has_recorded:
        action()
    else:
        _waiting.append(action)


def heed_settings() -> None:
    if _snugalloc_watcher.setting("record") != "off":
        _cover_workers()
        _note_recording()


def _note_recording() -> None:
    global _has_recorded
    _has_recorded = True
    while _waiting:
        _waiting.pop()()


@functools.cache
def _cover_workers() -> None:
    _process.at_end_of_workers(_stop)


def _stop() -> None:
    # Either the library has written the error to stderr, or an earlier call has raised it.
    with suppress(Error):
        if _process.may_be_asked():
            _native.stop_recording()
