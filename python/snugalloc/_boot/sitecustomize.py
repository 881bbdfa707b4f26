"""Run by every Python that starts under `snugalloc run`, whatever its version and its packages."""

import os
import sys

import _snugalloc_transports
import _snugalloc_watcher

_snugalloc_transports.make_safe()
_snugalloc_watcher.watch()
_snugalloc_watcher.load_for_stacks()

# Step aside, for the program and for the sitecustomize that this one hides.
_here = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != _here]
_self = sys.modules.pop(__name__)
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _self)
