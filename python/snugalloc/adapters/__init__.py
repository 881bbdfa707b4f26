"""One module per framework, each with an `install` that may be called twice. Not public."""

import functools

from .. import _native
from .._errors import UnavailableError


@functools.cache
def require_cuda(framework: str) -> None:
    """Called at the first allocation, since finding the backend starts the driver."""
    if (backend := _native.backend()) != "cuda":
        raise UnavailableError(
            f"{framework} needs snugalloc's cuda backend, but this process is on {backend}. "
            "Check the backend in SNUGALLOC_CONF; 'snugalloc info' says whether there is a GPU."
        )
