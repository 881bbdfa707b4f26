"""Where one buffer's contents stay while it sleeps."""

import contextlib
import ctypes
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from .. import _native
from .._buffer import Buffer
from .._errors import Error, OutOfMemoryError


class Span(NamedTuple):
    """A live buffer. The pool tells it from one that a later pool has at the same address."""

    address: int
    size: int
    device: int
    pool: int


class Backup(Protocol):
    """The copies are on the device's default stream, and may be running still on return."""

    def save(self) -> None: ...
    def restore(self) -> None: ...


def _host_memory(size: int, device: int, pinned: bool) -> "ctypes.Array[ctypes.c_ubyte]":
    """It lives as long as any view of it. Where pinning is refused, it is ordinary memory."""
    if pinned:
        with contextlib.suppress(OutOfMemoryError):
            owner = Buffer(size, kind="pinned", device=device)
            memory = (ctypes.c_ubyte * size).from_address(owner.address)
            vars(memory)["owner"] = owner
            return memory
    return (ctypes.c_ubyte * size).from_buffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))


class HostBackup:
    def __init__(self, span: Span, pinned: bool) -> None:
        self._span = span
        self._memory = _host_memory(span.size, span.device, pinned)

    def save(self) -> None:
        self._copy(ctypes.addressof(self._memory), self._span.address)

    def restore(self) -> None:
        self._copy(self._span.address, ctypes.addressof(self._memory))

    def view(self, address: int, size: int) -> memoryview:
        """Of what was saved from these addresses."""
        start = address - self._span.address
        return memoryview(self._memory).cast("B")[start : start + size]

    def _copy(self, to: int, source: int) -> None:
        _native.copy(to, source, self._span.size, self._span.device, 0)


class FileBackup:
    """It takes one chunk of host memory at a time, and leaves nothing in the page cache."""

    def __init__(self, span: Span, folder: Path, chunk_size: int) -> None:
        self._span = span
        self._chunk_size = min(chunk_size, span.size)
        folder.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(prefix="snugalloc-", dir=folder)
        os.close(descriptor)
        self._path = Path(name)
        weakref.finalize(self, _remove, self._path, os.getpid())

    def save(self) -> None:
        with self._path.open("r+b") as file:
            for address, staging, chunk in self._chunks():
                self._copy(staging, address, len(chunk))
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())  # A full disk may say so only now.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def restore(self) -> None:
        with self._path.open("rb") as file:
            for address, staging, chunk in self._chunks():
                if file.readinto(chunk) != len(chunk):
                    raise Error(f"the backup {self._path} has been cut short")
                self._copy(address, staging, len(chunk))
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _chunks(self) -> Iterator[tuple[int, int, memoryview]]:
        """Each one's address on the device, and the address and bytes of the room for it."""
        staging = _host_memory(self._chunk_size, self._span.device, pinned=True)
        for start in range(0, self._span.size, self._chunk_size):
            chunk = memoryview(staging).cast("B")[: self._span.size - start]
            yield self._span.address + start, ctypes.addressof(staging), chunk

    def _copy(self, to: int, source: int, size: int) -> None:
        _native.copy(to, source, size, self._span.device, 0)
        _native.synchronize(self._span.device, 0)


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's backups alone.
        path.unlink(missing_ok=True)
