"""What `snugalloc run --summary` prints as each process ends."""

import atexit
import os
from contextlib import suppress

from . import _native, _process
from ._errors import Error

_printed_by = 0


def print_at_exit_if_asked() -> None:
    if os.environ.get("SNUGALLOC_SUMMARY") == "1":
        atexit.register(_print)
        _process.at_end_of_workers(_print)


def _print() -> None:
    global _printed_by
    if _printed_by == os.getpid() or not _process.may_be_asked():
        return
    _printed_by = os.getpid()
    # With bad settings every call fails, and the program has been told.
    with suppress(Error):
        _native.print_summary()
