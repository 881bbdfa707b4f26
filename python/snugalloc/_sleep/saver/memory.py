"""All memory that can be paused in this process."""

import functools
import os
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from ... import _native
from ..._errors import Error, InvalidArgumentError
from ..backups import Backup, FileBackup, HostBackup, Span
from ..group import Group, Policy, sleep_together
from . import config
from .config import Config


class _Key(NamedTuple):
    """One tag may have regions with different backups, and each kind needs pools of its own."""

    tag: str
    backup: str


class Memory:
    def __init__(self) -> None:
        self.retain_cpu_backup = config.switch("TMS_RETAIN_CPU_BACKUP")
        self.disk_folder = Path(os.environ.get("TMS_DISK_BACKUP_DIR") or tempfile.gettempdir())
        self._groups: dict[_Key, Group] = {}
        self._pinned_on: set[int] = set()

    def group_of(self, wanted: Config) -> Group:
        key = _Key(wanted.current_tag, wanted.backup)
        if key not in self._groups:
            self._groups.setdefault(key, Group(f"{key.tag} (backup: {key.backup})"))
        return self._groups[key]

    def cover_all_threads(self) -> None:
        group = self.group_of(config.initial())
        group.keeps_cache = True  # A trainer expects a resume to take back all that it had.
        _native.set_default_pool(group.pool)

    def pause(self, tag: str | None) -> None:
        sleep_together((group, self._policy(key.backup)) for key, group in self._with(tag))

    def resume(self, tag: str | None) -> None:
        paused = [(key, group) for key, group in self._with(tag) if group.asleep]
        for key, group in paused:
            group.wake(keep_backups=self.retain_cpu_backup and key.backup != "disk")
        if any(key.backup != "none" for key, _ in paused):
            self._unpin()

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
        if self.group_of(wanted).buffer_at(address):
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
            self._pinned_on.add(span.device)
            if kind == "disk":
                return FileBackup(span, self.disk_folder, config.disk_chunk_size())
            return HostBackup(span, pinned=kind == "pinned")

        return None if kind == "none" else make

    def _unpin(self) -> None:
        """Programs count on getting the host's memory back with the backups."""
        for device in self._pinned_on.copy():
            _native.trim(_native.Kind.pinned, device, 0)


@functools.cache
def of_process() -> Memory:
    return Memory()
