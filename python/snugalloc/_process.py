"""The beginning of the allocator in this process, and the end of the process."""

import os
import sys
from collections.abc import Callable

from . import _native
from ._errors import InvalidArgumentError


def may_be_asked() -> bool:
    """Whether a call would leave the allocator as it is, and not set it up.

    Configuring fails once it is set up. It also fails with bad settings, but so does every call.
    """
    try:
        _native.configure("")
    except InvalidArgumentError:
        return True
    return False


def at_end_of_workers(action: Callable[[], None]) -> None:
    """The forked workers of `multiprocessing` skip all exit handlers, the library's too.

    They run its finalizers, which they first clear.
    """

    def cover() -> None:
        if "multiprocessing.util" not in sys.modules:
            return
        from multiprocessing import parent_process, util

        def finalize(_: object = None) -> None:
            util.Finalize(None, action, exitpriority=-sys.maxsize)

        if parent_process() is not None:
            finalize()
        util.register_after_fork(action, finalize)

    cover()
    os.register_at_fork(after_in_child=cover)
