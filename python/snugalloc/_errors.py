"""The package's exceptions."""


class Error(RuntimeError):
    """The base of snugalloc's exceptions, raised itself when a driver call fails.

    After any of them, no live buffer has changed, and the next call works.
    """

    __module__ = "snugalloc"


class OutOfMemoryError(Error, MemoryError):
    """A request did not fit. The message gives the heap's figures, and says what would help."""

    __module__ = "snugalloc"


class InvalidArgumentError(Error, ValueError):
    """A value, setting or device is invalid. A wrong type raises `TypeError` instead."""

    __module__ = "snugalloc"


class UnavailableError(Error):
    """This machine has no such backend, driver or GPU."""

    __module__ = "snugalloc"


class UnsupportedError(Error):
    """The backend cannot do this, or cannot do it in this process, such as a forked child."""

    __module__ = "snugalloc"


class InstallError(Error):
    """A framework cannot be put on snugalloc. `docs/install.md` lists the causes.

    It is raised by `install` or by the framework's own import. It is not an `ImportError`, because
    many programs take that to mean that the framework is absent, and carry on silently.
    """

    __module__ = "snugalloc"


def type_of_status(status: int) -> type[Error]:
    """The exception for a `snug_status`."""
    types = {
        1: OutOfMemoryError,
        2: InvalidArgumentError,
        3: InvalidArgumentError,
        4: InvalidArgumentError,
        5: UnavailableError,
        6: UnsupportedError,
    }
    return types.get(status, Error)
