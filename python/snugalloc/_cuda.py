"""The few questions for NVIDIA's driver that are no allocator's business."""

import ctypes
import functools
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int, c_void_p

from ._errors import Error

_EVENT_DISABLE_TIMING = 2


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = c_char_p()
        _driver().cuGetErrorName(status, byref(name))
        raise Error(f"{function} failed: {(name.value or b'an unknown error').decode()}")


def _handle(device: int) -> c_int:
    handle = c_int()
    _call("cuDeviceGet", byref(handle), device)
    return handle


def has_driver() -> bool:
    """Loads the driver but does not start it, so the process may still fork."""
    try:
        _driver()
    except OSError:
        return False
    return True


def order(device: int, first: int, then: int) -> None:
    """Makes the stream `then` wait for what is queued on `first`. The host does not wait."""
    handle, context, event = _handle(device), c_void_p(), c_void_p()
    with ExitStack() as undo:
        _call("cuDevicePrimaryCtxRetain", byref(context), handle)
        undo.callback(_call, "cuDevicePrimaryCtxRelease_v2", handle)
        _call("cuCtxPushCurrent_v2", context)
        undo.callback(_call, "cuCtxPopCurrent_v2", byref(c_void_p()))
        _call("cuEventCreate", byref(event), _EVENT_DISABLE_TIMING)
        undo.callback(_call, "cuEventDestroy_v2", event)
        _call("cuEventRecord", event, c_void_p(first))
        _call("cuStreamWaitEvent", c_void_p(then), event, 0)
