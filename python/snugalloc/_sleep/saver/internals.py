"""The private parts of torch_memory_saver that its users and its examples reach into."""

import ctypes
import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch

from ..._errors import InvalidArgumentError
from . import memory, threads
from .config import Config


class Library:
    """In place of the C library: a getter and a setter for each field of the thread's Config."""

    def __getattr__(self, name: str) -> Any:
        verb, field = name[:8], name[8:]
        if field in Config.__dataclass_fields__ and verb == "tms_get_":
            return lambda: _to_c(getattr(threads.current(), field))
        if field in Config.__dataclass_fields__ and verb == "tms_set_":
            return lambda value: threads.change(_changed(**{field: _from_c(value)}))
        if name.startswith("cuda"):  # The real one is linked to the runtime, which PyTorch loads.
            return getattr(ctypes.CDLL(None), name)
        raise AttributeError(f"snugalloc's stand-in for torch_memory_saver has no {name}")


class Internals:
    def __init__(self) -> None:
        self._binary_wrapper = SimpleNamespace(cdll=Library())
        self._mem_pools: dict[tuple[str, bool, bool, str, int], Any] = {}

    def mem_pool_for(self, wanted: Config) -> Any:
        on_cpu = wanted.enable_cpu_backup
        backend = wanted.cpu_backup_backend if on_cpu else ""
        device = torch.cuda.current_device()
        key = (wanted.current_tag, on_cpu, wanted.enable_disk_backup, backend, device)
        if key not in self._mem_pools:
            self._mem_pools.setdefault(key, torch.cuda.MemPool())
        return self._mem_pools[key]

    @contextmanager
    def _with_region_config(
        self,
        tag: str,
        enable_cpu_backup: bool,
        cpu_backup_backend: str | None = None,
        enable_disk_backup: bool = False,
    ) -> Iterator[None]:
        with threads.region(
            config_of(tag, enable_cpu_backup, cpu_backup_backend, enable_disk_backup)
        ):
            yield
        memory.of_process().forget_freed()


def config_of(tag: str, on_cpu: bool, backend: str | None, on_disk: bool = False) -> Config:
    if backend is not None and not on_cpu:
        raise InvalidArgumentError("cpu_backup_backend needs enable_cpu_backup=True")
    backend = threads.current().cpu_backup_backend if backend is None else backend
    return Config(True, tag, bool(on_cpu), backend, bool(on_disk))


def _changed(**fields: Any) -> Config:
    return dataclasses.replace(threads.current(), **fields)


def _to_c(value: str | bool) -> bytes | bool:
    return value.encode() if isinstance(value, str) else value


def _from_c(value: object) -> str | bool:
    return value.decode() if isinstance(value, bytes) else bool(value)
