"""Bringing spilled memory back to the device. See docs/spilling.md."""

from collections.abc import Iterable
from typing import Any

from . import _native
from ._buffer import Buffer


def make_resident(arrays: object) -> None:
    """Brings spilled arrays to the device, in the order given and as far as they fit.

    For example::

        snugalloc.make_resident(model.parameters())

    Pass one array or several. An array is a `Buffer`, a PyTorch tensor, or anything with
    `__cuda_array_interface__`. Other memory goes to the host to make room. With spilling off, the
    call has no effect.

    Under `snugalloc run --spill`, pages also move as kernels need them. After
    `install("spill:auto")` alone there are no driver hooks to see kernels, so pages move only here.
    The call waits for queued work, and without the hooks no other thread may queue work meanwhile.
    See `snug_make_resident` for when it fails.
    """
    # The list keeps a generator's arrays alive.
    kept = (
        list(arrays) if isinstance(arrays, Iterable) and _address_of(arrays) is None else [arrays]
    )
    addresses = []
    for array in kept:
        address = _address_of(array)
        if address is None:
            raise TypeError(f"make_resident takes device arrays, not {type(array).__name__}")
        if address:  # An empty array has no memory.
            addresses.append(address)
    _native.make_resident(addresses)


def _address_of(array: Any) -> int | None:
    if isinstance(array, Buffer):
        return array.address
    # A tensor that requires a gradient refuses to give its array interface.
    if hasattr(array, "data_ptr"):
        return int(array.data_ptr())
    interface = getattr(array, "__cuda_array_interface__", None)
    return None if interface is None else int(interface["data"][0])
