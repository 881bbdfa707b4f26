"""Preparing child processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..utils import change_env, get_binary_path_from_package


@contextmanager
def configure_subprocess() -> Iterator[None]:
    """Gives children the C functions. They inherit the stand-in itself with or without this."""
    library = get_binary_path_from_package("torch_memory_saver_hook_mode_preload")
    libraries = [str(library), *filter(None, [os.environ.get("LD_PRELOAD")])]
    with change_env("LD_PRELOAD", ":".join(libraries)):
        yield
