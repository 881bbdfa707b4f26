"""The package's exceptions."""


class Error(RuntimeError):
    """Any failure of snugalloc. No live buffer has changed, and the next call works."""

    __module__ = "snugalloc"


class OutOfMemoryError(Error, MemoryError):
    """The message gives the heap's figures, and what would help."""

    __module__ = "snugalloc"


class InvalidArgumentError(Error, ValueError):
    """A bad value, setting or device."""

    __module__ = "snugalloc"


class UnavailableError(Error):
    """This machine has no such backend, driver or GPU."""

    __module__ = "snugalloc"


class UnsupportedError(Error):
    """The backend cannot do this, or not in this process."""

    __module__ = "snugalloc"


class InstallError(Error):
    """A framework cannot be put on snugalloc.

    It is raised by the framework's import, but is no ImportError: a program that takes those to
    mean that the framework is absent would carry on without a word.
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
