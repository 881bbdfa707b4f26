"""Checks on what callers pass, so that an error names its cause."""

import operator
from typing import Any, Literal

from . import _native
from ._errors import InvalidArgumentError

Kind = Literal["device", "pinned", "managed"]


def whole_number(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if not 0 <= number <= most:
        raise InvalidArgumentError(f"{name} must be from 0 to {most}, not {number}")
    return number


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    if "\0" in value:
        raise InvalidArgumentError(f"{name} must not hold a null character")
    return value


def heap(kind: Kind, device: int) -> tuple[_native.Kind, int]:
    """The first two arguments of a native call on one heap."""
    if kind not in ("device", "pinned", "managed"):
        raise InvalidArgumentError(f"kind must be 'device', 'pinned' or 'managed', not {kind!r}")
    return _native.Kind[kind], whole_number("device", device, 2**31 - 1)
