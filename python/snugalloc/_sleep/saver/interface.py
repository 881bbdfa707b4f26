"""The class that programs call. Its names and arguments are torch_memory_saver's."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ... import _native
from ..._arguments import whole_number
from ..._errors import InvalidArgumentError
from .. import routing
from . import config, memory, threads
from .internals import Internals, config_of
from .margin import Margin

_margin = Margin()


class TorchMemorySaver:
    """All instances stand for the same memory."""

    enabled = True

    def __init__(self) -> None:
        self._impl: Internals | None = None
        self._hook_mode = "preload"

    @contextmanager
    def region(
        self,
        tag: str = "default",
        enable_cpu_backup: bool = False,
        enable_disk_backup: bool = False,
        cpu_backup_backend: str | None = None,
    ) -> Iterator[None]:
        """What this thread allocates in the block can be paused. With no backup, that loses it."""
        wanted = config_of(tag, enable_cpu_backup, cpu_backup_backend, enable_disk_backup)
        mem_pool = self._ensure_initialized().mem_pool_for(wanted)
        memory.of_process().forget_freed()  # Or a new tensor could get a freed one's backup.
        with threads.region(wanted, mem_pool):
            yield

    @contextmanager
    def cuda_graph(
        self,
        cuda_graph: Any,
        pool: Any = None,
        stream: Any = None,
        capture_error_mode: str = "global",
        tag: str = "default",
        enable_cpu_backup: bool = False,
        cpu_backup_backend: str | None = None,
    ) -> Iterator[None]:
        """As `torch.cuda.graph`, with the graph's memory in a region."""
        wanted = config_of(tag, enable_cpu_backup, cpu_backup_backend)
        self._ensure_initialized()
        tagged = threads.pool_for(wanted)
        options = {"stream": stream, "capture_error_mode": capture_error_mode}
        with routing.graph_in(tagged, cuda_graph, pool, **options), threads.region(wanted):
            if pool is not None:
                probe = torch.empty(1, device="cuda")
                memory.of_process().check_shared_pool(probe.data_ptr(), wanted)
                del probe
            yield

    @contextmanager
    def disable(self) -> Iterator[None]:
        """What this thread allocates in the block is never paused. Its cache goes at the end."""
        self._ensure_initialized()
        wanted = dataclasses.replace(threads.current(), interesting_region=False)
        torch.cuda.init()
        with threads.region(wanted, torch.cuda.MemPool()):
            yield

    def pause(self, tag: str | None = None) -> None:
        """Waits for queued work, and releases the tag's memory, or that of all tags."""
        self._ensure_initialized()
        memory.of_process().pause(tag)

    def resume(self, tag: str | None = None) -> None:
        """If it fails, the tag is still paused, and its backups are whole."""
        self._ensure_initialized()
        memory.of_process().resume(tag)
        _margin.apply()

    def get_cpu_backup(self, x: Any, zero_copy: bool = False) -> Any:
        """None unless `x` is paused with a CPU backup, or that has been retained."""
        self._ensure_initialized()
        if not x.is_cuda or not x.is_contiguous():
            raise InvalidArgumentError("only a contiguous tensor on the GPU has a CPU backup")
        saved = memory.of_process().cpu_backup(x.data_ptr(), x.nbytes) if x.nbytes else None
        if saved is None:
            return None
        tensor = torch.frombuffer(saved, dtype=x.dtype).as_strided(x.shape, x.stride())
        return tensor if zero_copy else tensor.clone()

    def set_disk_backup_dir(self, path: str | os.PathLike[str]) -> None:
        self._ensure_initialized()
        folder = Path(path).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        memory.of_process().disk_folder = folder

    @property
    def hook_mode(self) -> str:
        """Both modes do the same here."""
        return self._hook_mode

    @hook_mode.setter
    def hook_mode(self, mode: str) -> None:
        if mode not in ("preload", "torch"):
            raise InvalidArgumentError(f"hook_mode must be 'preload' or 'torch', not {mode!r}")
        if mode == "torch" and config.switch("TMS_INIT_ENABLE"):
            raise InvalidArgumentError(
                "hook_mode 'torch' promises that only regions are paused, but TMS_INIT_ENABLE "
                "covers every tensor. Unset it, or use hook_mode 'preload'."
            )
        self._hook_mode = mode

    @property
    def memory_margin_bytes(self) -> int:
        return _margin.size

    @memory_margin_bytes.setter
    def memory_margin_bytes(self, size: int) -> None:
        self._ensure_initialized()
        _margin.size = whole_number("memory_margin_bytes", size, _native.UNLIMITED)
        _margin.apply()

    @property
    def retain_cpu_backup(self) -> bool:
        """Whether a resume keeps the CPU backups, for the next pause to write over."""
        return memory.of_process().retain_cpu_backup

    @retain_cpu_backup.setter
    def retain_cpu_backup(self, retain: bool) -> None:
        memory.of_process().retain_cpu_backup = bool(retain)

    def _ensure_initialized(self) -> Internals:
        if self._impl is None:
            routing.require_adapter("the stand-in for torch_memory_saver")
            self._impl = Internals()
        return self._impl
