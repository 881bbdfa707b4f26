"""All memory that can be paused in this process."""

import contextlib
import functools
import os
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from ... import _native
from ..._errors import Error, InvalidArgumentError, OutOfMemoryError
from .. import routing
from ..backups import Backup, FileBackup, HostBackup, Span
from ..group import Group, Policy, sleep_together
from . import config
from .config import Config


class _Key(NamedTuple):
    """One tag may have regions with different backups, and each kind needs pools of its own."""

    tag: str
    backup: str
    keeps_freed: bool


class Memory:
    def __init__(self) -> None:
        self.retain_cpu_backup = config.switch("TMS_RETAIN_CPU_BACKUP")
        self.disk_folder = Path(os.environ.get("TMS_DISK_BACKUP_DIR") or tempfile.gettempdir())
        self._groups: dict[_Key, Group] = {}
        self._pinned_on: set[int] = set()
        self._default: Group | None = None
        self._held_by_default = 0

    def group_of(self, wanted: Config, graph: bool = False) -> Group:
        key = _Key(wanted.current_tag, wanted.backup, graph and wanted.backup != "none")
        if key not in self._groups:
            name = f"{key.tag} ({'graphs, ' if key.keeps_freed else ''}backup: {key.backup})"
            self._groups.setdefault(key, Group(name, key.keeps_freed))
        return self._groups[key]

    def cover_all_threads(self) -> None:
        self._default = self.group_of(config.initial())
        _native.set_default_pool(self._default.pool)

    def pause(self, tag: str | None) -> None:
        if self._default is not None and not self._default.asleep:
            self._held_by_default = self._default.held_bytes()
        sleep_together((group, self._policy(key.backup)) for key, group in self._with(tag))

    def resume(self, tag: str | None) -> None:
        paused = [(key, group) for key, group in self._with(tag) if group.asleep]
        for key, group in paused:
            group.wake(keep_backups=self.retain_cpu_backup and key.backup != "disk")
        if any(key.backup in ("pinned", "disk") for key, _ in paused):
            self._unpin()
        for _, group in paused:
            if group is self._default:
                _refill_cache(group, self._held_by_default)

    def forget_freed(self) -> None:
        if sum(group.forget_freed() for _, group in self._with(None)):
            self._unpin()

    def cpu_backup(self, address: int, size: int) -> memoryview | None:
        for key, group in self._with(None):
            if (span := group.buffer_at(address)) is None:
                continue
            if isinstance(backup := group.backup_of(span), HostBackup):
                return backup.view(address, size)
            if backup is None and group.is_sleeping(span):
                raise InvalidArgumentError(
                    f"this tensor was paused with no backup: its region {key.tag!r} lacked "
                    "enable_cpu_backup=True"
                )
        return None

    def check_shared_pool(self, address: int, wanted: Config) -> None:
        """A graph's pool stays what its first capture made it. `address` lies in that pool."""
        if self.group_of(wanted, graph=True).buffer_at(address):
            return
        found = next((key for key, group in self._with(None) if group.buffer_at(address)), None)
        cause = f"the graph for {wanted.current_tag!r} shares a pool that was first used "
        if found is None:
            warnings.warn(cause + "outside any region, so no pause releases it", stacklevel=2)
        elif found.backup == "none" and wanted.backup != "none":
            raise Error(cause + "with no backup, so a pause would lose its contents")
        else:
            warnings.warn(
                cause + f"for {found.tag!r} (backup: {found.backup}), and is paused as that",
                stacklevel=2,
            )

    def _with(self, tag: str | None) -> list[tuple[_Key, Group]]:
        return [each for each in self._groups.copy().items() if not tag or each[0].tag == tag]

    def _policy(self, kind: str) -> Policy | None:
        def make(span: Span) -> Backup:
            if kind != "mmap":
                self._pinned_on.add(span.device)
            if kind == "disk":
                return FileBackup(span, self.disk_folder, config.disk_chunk_size())
            return HostBackup(span, pinned=kind == "pinned")

        return None if kind == "none" else make

    def _unpin(self) -> None:
        """Programs count on getting the host's memory back with the backups."""
        for device in self._pinned_on.copy():
            _native.trim(_native.Kind.pinned, device, 0)


def _refill_cache(group: Group, held_before: int) -> None:
    """A training process expects a resume to take back all it had, and not just its tensors."""
    devices = {span.device for span in group.buffers()}
    lacking = held_before - group.held_bytes()
    if len(devices) != 1 or lacking <= 0:
        return
    (device,) = devices
    if lacking < _native.device_memory(device)[0]:
        with routing.thread_in(group.pool), contextlib.suppress(OutOfMemoryError):
            _native.Allocation(_native.Kind.device, lacking, device, 0, _native.Users.own_stream)


@functools.cache
def of_process() -> Memory:
    return Memory()
