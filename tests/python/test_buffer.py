"""Buffers, with NumPy as their consumer."""

import copy
import ctypes
import threading
from types import SimpleNamespace

import numpy as np
import pytest

DTYPES = ["bool", "int8", "int64", "uint16", "uint32", "float16", "float32", "complex128"]


def capsule_pointer(capsule, name):
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype, get.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return get(capsule, name)


class Legacy:
    """A producer from before the versioned protocol."""

    def __init__(self, buffer):
        self.__dlpack_device__ = buffer.__dlpack_device__
        self.buffer = buffer

    def __dlpack__(self, stream=None):
        return self.buffer.__dlpack__(stream=stream)


@pytest.mark.parametrize("kind", ["device", "pinned", "managed"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_protocol_gives_the_same_memory(snug, dtype, kind):
    buffer = snug.Buffer((2, 3, 4), np.dtype(dtype), kind=kind)
    wanted = np.arange(24).reshape(2, 3, 4).astype(dtype)
    np.asarray(buffer)[...] = wanted
    assert (buffer.size, buffer.dtype, buffer.kind) == (wanted.nbytes, dtype, kind)
    for array in (np.asarray(buffer), np.from_dlpack(buffer), np.from_dlpack(Legacy(buffer))):
        assert (array.ctypes.data, array.strides) == (buffer.address, wanted.strides)
        np.testing.assert_array_equal(array, wanted, strict=True)
    assert not hasattr(buffer, "__cuda_array_interface__")


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_scalars_and_empty_arrays(snug, shape):
    buffer = snug.Buffer(shape, np.float64)
    assert np.asarray(buffer).shape == np.from_dlpack(buffer).shape == shape


@pytest.mark.parametrize(
    "consume",
    [
        np.asarray,
        np.from_dlpack,
        lambda buffer: buffer.__dlpack__(),
        lambda buffer: buffer.__dlpack__(max_version=(1, 0)),
    ],
)
def test_memory_lives_exactly_as_long_as_its_last_consumer(snug, consume):
    consumer = consume(snug.Buffer(4096))
    assert snug.stats().all.live.current == 4096
    del consumer
    assert snug.stats().all.live.current == 0


def test_a_consumer_may_let_go_on_a_thread_without_the_gil(snug):
    capsule = snug.Buffer(4096).__dlpack__()
    tensor = capsule_pointer(capsule, b"dltensor")
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), b"used_dltensor")
    del capsule
    assert snug.stats().all.live.current == 4096
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        ctypes.c_size_t.from_address(tensor + 56).value
    )
    thread = threading.Thread(target=deleter, args=(tensor,))
    thread.start()
    thread.join()
    assert snug.stats().all.live.current == 0


def test_a_copy_is_made_and_flagged_only_on_request(snug):
    buffer = snug.Buffer(5, "int32")
    np.asarray(buffer)[:] = 7
    copied = np.from_dlpack(buffer, copy=True)
    np.asarray(buffer)[:] = 0
    assert copied.tolist() == [7] * 5
    for wanted, flags in ((None, 0), (True, 2)):
        capsule = buffer.__dlpack__(max_version=(1, 3), copy=wanted)
        header = capsule_pointer(capsule, b"dltensor_versioned")
        assert ctypes.c_uint32.from_address(header).value == 1
        assert ctypes.c_uint64.from_address(header + 24).value == flags
    with pytest.raises(BufferError, match="device"):
        buffer.__dlpack__(dl_device=(2, 0))
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(buffer)


def test_streams_are_taken_in_each_librarys_form(snug):
    streams = [
        48,
        SimpleNamespace(__cuda_stream__=lambda: (0, 48)),
        SimpleNamespace(__cuda_stream__=(0, 48)),
        SimpleNamespace(cuda_stream=48),
        SimpleNamespace(ptr=48),
        SimpleNamespace(handle=ctypes.c_void_p(48)),
    ]
    assert [snug.Buffer(1, stream=stream).stream for stream in streams] == [48] * len(streams)


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        (-1, {}, ValueError, "length in shape"),
        ((2, 1.5), {}, TypeError, "length in shape"),
        ((1 << 40, 1 << 40), {}, ValueError, "too large"),
        (1 << 60, {}, MemoryError, "out of memory|too large"),
        (1, {"dtype": ">f4"}, ValueError, "dtype must be one of"),
        (1, {"dtype": float}, ValueError, "float64"),
        (1, {"kind": "host"}, ValueError, "kind must be"),
        (1, {"device": 3}, ValueError, "device 3"),
        (1, {"stream": "main"}, TypeError, "stream must be"),
    ],
)
def test_bad_input_names_its_cause(snug, shape, options, error, message):
    with pytest.raises(error, match=message):
        snug.Buffer(shape, **options)


def test_device_memory_reaches_the_host_only_by_a_copy(box):
    source = """
        import numpy as np, pytest, snugalloc
        from snugalloc import _native
        buffer, staged = snugalloc.Buffer(4), snugalloc.Buffer(4, kind="pinned")
        np.asarray(staged)[:] = [1, 2, 3, 4]
        _native.copy(buffer.address, staged.address, 4, 0, 0)
        with pytest.raises(TypeError, match="the host cannot reach"):
            np.asarray(buffer)
        with pytest.raises(BufferError, match="only by a copy"):
            np.from_dlpack(buffer, device="cpu", copy=False)
        print(np.from_dlpack(buffer, device="cpu").tolist())
    """
    assert box.python(source, SNUGALLOC_CONF="backend:sim").stdout == "[1, 2, 3, 4]\n"
