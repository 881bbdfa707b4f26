"""Putting frameworks on snugalloc from inside a program."""

import importlib
import os
import sys
from pathlib import Path

from . import _native, _recording, _stacks
from ._arguments import text
from ._boot import _snugalloc_transports, _snugalloc_watcher
from ._errors import InstallError

_BOOT = str(Path(__file__).absolute().parent / "_boot")
_last_settings = ""


def install(settings: str | None = None) -> None:
    """Puts PyTorch, CuPy and Numba on snugalloc. Call it before the first use of the GPU.

    For example::

        snugalloc.install("hard_limit:90%")

    It adapts the frameworks that are already imported, and each of the others when it is imported.
    It imports none itself and starts no driver, so the program may still fork. Calling it again
    does no harm. A framework that cannot be adapted raises `InstallError`.

    `settings` is written like `SNUGALLOC_CONF`, and overrides it: see `docs/settings.md`. New
    settings must come before the allocator's first use. `neighbours` is on unless the settings turn
    it off.

    It adds to `PYTHONPATH` and `SNUGALLOC_CONF` in `os.environ`, so that the Python processes which
    this one starts are covered too. It also sets the variables of NCCL, UCX and Open MPI that
    `docs/ranks.md` lists. Unlike `snugalloc run`, it cannot load the driver hooks.
    """
    os.environ["SNUGALLOC_NEIGHBOURS_BY_DEFAULT"] = "1"
    _configure("" if settings is None else text("settings", settings))
    _check_saver_not_imported()
    _recording.heed_settings()
    _stacks.heed_settings()
    _snugalloc_transports.make_safe()
    _snugalloc_watcher.watch()
    for framework in _snugalloc_watcher.ADAPTERS:
        if sys.modules.get(framework) is not None:
            importlib.import_module(framework)  # Waits, if another thread is still importing it.
            _snugalloc_watcher.adapt(framework)

    path = os.environ.get("PYTHONPATH", "")
    if path.split(os.pathsep)[0] != _BOOT:
        os.environ["PYTHONPATH"] = _BOOT + os.pathsep + path if path else _BOOT


def _check_saver_not_imported() -> None:
    name = _snugalloc_watcher.SAVER
    saver = getattr(sys.modules.get(name), "TorchMemorySaver", None)
    if saver and _snugalloc_watcher.is_on(name) and not saver.__module__.startswith("snugalloc."):
        raise InstallError(
            f"the real {name} has been imported already, so the stand-in cannot take its place. "
            "Call snugalloc.install() earlier, or start the program with 'snugalloc run'."
        )


def _configure(settings: str) -> None:
    global _last_settings
    if not settings or settings == _last_settings:
        return
    _native.configure(settings)
    _last_settings = settings
    inherited = os.environ.get("SNUGALLOC_CONF", "")
    if not f",{inherited}".endswith(f",{settings}"):
        os.environ["SNUGALLOC_CONF"] = f"{inherited},{settings}" if inherited else settings
