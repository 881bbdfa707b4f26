"""What launchers import to prepare a child's environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snugalloc import UnsupportedError


def is_xpu() -> bool:
    """The stand-in does not serve Intel GPUs."""
    return False


def get_binary_path_from_package(stem: str) -> Path:
    # Some launchers do not ask, but look in this place themselves.
    library = Path(__file__).parents[1] / f"{stem}.abi3.so"
    if not library.exists():
        raise UnsupportedError(f"snugalloc's stand-in for torch_memory_saver has no {stem!r}")
    return library


@contextmanager
def change_env(key: str, value: str) -> Iterator[None]:
    before = {key: os.environ[key]} if key in os.environ else {}
    os.environ[key] = value
    try:
        yield
    finally:
        os.environ.pop(key, None)
        os.environ.update(before)
