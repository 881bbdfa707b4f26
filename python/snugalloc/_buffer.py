"""Memory that array libraries can use with no copy."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, SupportsIndex

from . import _dtypes, _native, _streams
from ._arguments import Kind, heap, whole_number
from ._errors import InvalidArgumentError

_MOST = 2**63 - 1

# DLPack's devices.
_CPU = (1, 0)
_CUDA_MANAGED = 13
_OTHER = 12
_GPUS = {"cuda": 2, "hip": 10, "sycl": 14}
_NO_SYNCHRONIZATION = -1


def _users(kind: Kind) -> _native.Users:
    if _native.backend() == "host":  # All its streams are one.
        return _native.Users.own_stream
    if kind != "device" and _native.device_count() > 1:
        return _native.Users.all_devices
    return _native.Users.own_device


class Buffer:
    """A row-major array that PyTorch, CuPy, NumPy and others can use without a copy.

    For example::

        buffer = snugalloc.Buffer((1024, 768), "float16")
        tensor = torch.from_dlpack(buffer)
        array = cupy.asarray(buffer)

    The contents start undefined. The memory comes from the default allocator, and lives until the
    buffer and every array made from it are gone. Consumers may use any stream, because the memory
    is reused only when all work queued on the device by then has finished.

    A buffer offers three protocols:

    - DLPack, plain and versioned, for all memory. Pinned memory appears as the CPU's. Passing
      `copy=True` makes a copy, and so does asking for device memory on the CPU. On CUDA the
      consumer's stream waits for the buffer's stream; elsewhere the host waits.
    - `__cuda_array_interface__`, for device and managed memory on CUDA. It names the stream.
    - `__array_interface__`, for memory that the host can touch. The host waits for the stream.
    """

    def __init__(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex],
        dtype: object = "uint8",
        *,
        kind: Kind = "device",
        device: int = 0,
        stream: object = None,
    ) -> None:
        """`dtype` is a name, or a type of NumPy or PyTorch: `bool`, an integer of 8 to 64 bits, a
        float of 16 to 64 bits, `bfloat16`, `complex64` or `complex128`.

        `stream` may use the buffer at once. Queue the work that fills the buffer there, since that
        is the work that consumers wait for. Pass a stream of PyTorch, CuPy or Numba, which the
        buffer keeps alive, or a raw handle, which you must keep alive.
        """
        lengths = shape if isinstance(shape, Iterable) else (shape,)
        self._shape = tuple(whole_number("a length in shape", each, _MOST) for each in lengths)
        self._dtype = _dtypes.find(dtype)
        # Strides must fit too, even in an empty array.
        if math.prod(length or 1 for length in self._shape) * self._dtype.size > _MOST:
            raise InvalidArgumentError(f"shape {self._shape} is too large for any memory")
        native_kind, self._device = heap(kind, device)
        self._kind: Kind = kind
        self._stream = _streams.handle_of(stream)
        self._stream_owner = stream  # Keeps the handle valid.
        self._on_host = _native.host_accessible(native_kind, self._device)
        users = _users(kind)
        self._memory = _native.Allocation(native_kind, self.size, self._device, self._stream, users)

    @property
    def address(self) -> int:
        """The address of the first byte, or zero if the buffer is empty."""
        return self._memory.address

    @property
    def size(self) -> int:
        """The size in bytes."""
        return math.prod(self._shape) * self._dtype.size

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return self._shape

    @property
    def dtype(self) -> str:
        """The name of the element type, such as `float16`."""
        return self._dtype.name

    @property
    def kind(self) -> Kind:
        """The kind of memory: `device`, `pinned` or `managed`."""
        return self._kind

    @property
    def device(self) -> int:
        """The number of the buffer's device."""
        return self._device

    @property
    def stream(self) -> int:
        """The handle of the buffer's stream, or zero for the default stream."""
        return self._stream

    def __repr__(self) -> str:
        return f"Buffer({self.shape}, {self.dtype!r}, kind={self.kind!r}, device={self.device})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be pickled or copied; do that with an array made from it")

    def __dlpack_device__(self) -> tuple[int, int]:
        backend = _native.backend()
        if self._kind == "managed" and backend == "cuda":
            return (_CUDA_MANAGED, 0)
        # Pinned memory has a code of its own, but few consumers take it.
        return _CPU if self._on_host else (_GPUS.get(backend, _OTHER), self._device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        gpu = (_GPUS.get(_native.backend(), _OTHER), self._device)
        wanted = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        reachable = wanted == own or (self._kind == "managed" and wanted in (_CPU, gpu))
        if not reachable and wanted != _CPU:
            raise BufferError(f"{self!r} cannot be exported to DLPack device {wanted}")
        if not reachable and copy is False:
            raise BufferError(f"{self!r} can reach the host only by a copy")

        source = self
        if copy or not reachable:
            source = self._copy(self._kind if reachable else "pinned")
        if wanted == _CPU or (stream is None and source._on_host):
            _native.synchronize(self._device, self._stream)
        elif stream != _NO_SYNCHRONIZATION:
            _streams.order(self._device, self._stream, _streams.handle_of(stream))

        element = (self._dtype.dlpack_code, 8 * self._dtype.size)
        versioned = max_version is not None and max_version[0] >= 1
        return source._memory.to_dlpack(self._shape, element, wanted, versioned, source is not self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._kind == "pinned" or _native.backend() != "cuda":
            raise AttributeError(f"{self!r} is not the memory of an NVIDIA GPU")
        return self._interface() | {"stream": _streams.for_array_interface(self._stream)}

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if not self._on_host:
            raise AttributeError(f"the host cannot reach {self!r}")
        _native.synchronize(self._device, self._stream)
        return self._interface()

    @property
    def __array__(self) -> Callable[..., NoReturn]:
        # Without this, NumPy would wrap device memory in an array of one object.
        if self._on_host:
            raise AttributeError(f"{self!r} has __array_interface__ instead")

        def refuse(*_: object, **__: object) -> NoReturn:
            raise TypeError(f"the host cannot reach {self!r}; copy it with a GPU library")

        return refuse

    def _interface(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self._shape,
            "strides": None,
            "typestr": self._dtype.typestr,
            "data": (self.address, False),
        }

    def _copy(self, kind: Kind) -> "Buffer":
        made = Buffer(self._shape, self.dtype, kind=kind, device=self._device, stream=self._stream)
        _native.copy(made.address, self.address, self.size, self._device, self._stream)
        return made
