"""Puts each framework on snugalloc as its import ends.

Every process under `snugalloc run` loads this, and most never import a framework. So it stands
alone, uses only what Python has loaded by then, and leaves the package until it is needed.
"""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

ADAPTERS = {"torch": "torch", "cupy": "cupy", "numba.cuda": "numba"}
SAVER = "torch_memory_saver"  # A package, and the setting that puts a stand-in in its place.
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def watch() -> None:
    if not is_watching():
        sys.meta_path.insert(0, SnugallocFinder())


def is_watching() -> bool:
    # By name, since this file is also loaded as part of the package.
    return any(type(finder).__name__ == SnugallocFinder.__name__ for finder in sys.meta_path)


def setting(name: str) -> str:
    """Its last value in SNUGALLOC_CONF, in lowercase, or else "off"."""
    items = [
        item.partition(":") for item in os.environ.get("SNUGALLOC_CONF", "").lower().split(",")
    ]
    return {key.strip(): value.strip() for key, _, value in items}.get(name, "off")


def is_on(name: str) -> bool:
    return setting(name) in ("on", "1", "true", "yes")


def wants_stacks() -> bool:
    return is_on("stacks")


def load_for_stacks() -> None:
    """The package gives Python's stacks to the library, also under frameworks with no adapter."""
    if not wants_stacks():
        return
    try:
        __import__("snugalloc")
    except (ImportError, SyntaxError, TypeError) as error:
        sys.stderr.write(f"snugalloc: {sys.executable} gives no Python stacks: {error}\n")


def adapt(framework: str) -> None:
    """Raises no ImportError, which a program would take to mean that the framework is absent."""
    from importlib import import_module

    try:
        package = import_module("snugalloc")
    except (ImportError, SyntaxError, TypeError) as error:  # The last two, from an old Python.
        raise RuntimeError(
            f"cannot put {framework} on snugalloc: the package in {_PACKAGE} does not load in "
            f"{sys.executable} (Python {sys.version.split()[0]}): {error}. Install snugalloc with "
            "that Python's pip, which must be of version 3.10 or later."
        ) from error
    try:
        import_module(f"snugalloc.adapters.{ADAPTERS[framework]}").install()
    except (ImportError, AttributeError, OSError) as error:
        raise package.InstallError(f"cannot put {framework} on snugalloc: {error}") from error
    if framework == "torch" and is_on(SAVER):
        # Its variables apply with no import of it. Acting now would start the driver too early.
        sys.modules["torch"].cuda._lazy_call(
            lambda: import_module("snugalloc._sleep.saver.threads").heed_variables()
        )


class SnugallocFinder:
    def __init__(self) -> None:
        # Numba's finder asks all the others too, this one included.
        self._searches: set[tuple[int, str]] = set()
        self._failures: dict[str, Exception] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == SAVER and is_on(SAVER):
            return _package_in(os.path.join(_PACKAGE, "_sleep", SAVER), name)
        if name not in ADAPTERS and name != "snugalloc":
            return None
        search = (_thread.get_ident(), name)
        if search in self._searches:
            return None
        self._searches.add(search)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searches.discard(search)

        # A spec with no loader is a mere folder of that name.
        if spec is None or spec.loader is None:
            return _package_in(_PACKAGE, name) if name == "snugalloc" else spec
        if name in ADAPTERS:
            spec.loader = _AdaptingLoader(spec, self._failures)  # type: ignore[assignment]
        return spec


def _package_in(folder: str, name: str) -> ModuleSpec | None:
    from importlib.util import spec_from_file_location

    return spec_from_file_location(name, os.path.join(folder, "__init__.py"))


class _AdaptingLoader:
    def __init__(self, spec: ModuleSpec, failures: dict[str, Exception]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._failures = failures

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        # A framework cannot be run twice, and its complaint would hide the cause.
        if name in self._failures:
            raise self._failures[name]
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        try:
            adapt(name)
        except Exception as error:
            self._failures[name] = error
            raise
