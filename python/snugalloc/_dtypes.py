"""The element types of a Buffer, known without NumPy."""

import sys
from typing import NamedTuple

from ._errors import InvalidArgumentError


class DType(NamedTuple):
    name: str
    size: int
    dlpack_code: int
    typestr: str
    """As in the array interfaces."""


def _family(name: str, code: int, letter: str, *sizes: int) -> list[DType]:
    order = "<" if sys.byteorder == "little" else ">"
    return [
        DType(f"{name}{8 * size}", size, code, f"{'|' if size == 1 else order}{letter}{size}")
        for size in sizes
    ]


_BY_NAME = {
    dtype.name: dtype
    for dtype in (
        DType("bool", 1, 6, "|b1"),
        *_family("int", 0, "i", 1, 2, 4, 8),
        *_family("uint", 1, "u", 1, 2, 4, 8),
        *_family("float", 2, "f", 2, 4, 8),
        *_family("bfloat", 4, "V", 2),  # The array interfaces have no such type: raw bytes.
        *_family("complex", 5, "c", 8, 16),
    )
}


def find(dtype: object) -> DType:
    """Takes a name, or a type of NumPy, CuPy or PyTorch."""
    name = dtype.__name__.rstrip("_") if isinstance(dtype, type) else str(dtype)
    found = _BY_NAME.get(name.removeprefix("torch."))
    if found is None:
        raise InvalidArgumentError(f"dtype must be one of {', '.join(_BY_NAME)}; not {dtype!r}")
    return found
