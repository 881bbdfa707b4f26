"""What a thread's allocations are to be, in torch_memory_saver's terms, and its variables."""

import functools
import os
from dataclasses import dataclass

from ..._arguments import text
from ..._errors import InvalidArgumentError

_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Config:
    interesting_region: bool
    """Whether they can be paused at all."""
    current_tag: str
    enable_cpu_backup: bool
    cpu_backup_backend: str
    enable_disk_backup: bool

    def __post_init__(self) -> None:
        text("tag", self.current_tag)
        if self.cpu_backup_backend not in ("pinned", "mmap"):
            raise InvalidArgumentError(
                "cpu_backup_backend, or TMS_INIT_CPU_BACKUP_BACKEND, must be 'pinned' or 'mmap', "
                f"not {self.cpu_backup_backend!r}"
            )
        if self.enable_cpu_backup and self.enable_disk_backup:
            raise InvalidArgumentError("a backup can be on the CPU or on disk, but not on both")

    @property
    def backup(self) -> str:
        if self.enable_disk_backup:
            return "disk"
        return self.cpu_backup_backend if self.enable_cpu_backup else "none"


@functools.cache
def initial() -> Config:
    """That of every thread outside a region."""
    return Config(
        interesting_region=switch("TMS_INIT_ENABLE"),
        current_tag="default",
        enable_cpu_backup=switch("TMS_INIT_ENABLE_CPU_BACKUP"),
        cpu_backup_backend=os.environ.get("TMS_INIT_CPU_BACKUP_BACKEND") or "pinned",
        enable_disk_backup=switch("TMS_INIT_ENABLE_DISK_BACKUP"),
    )


def switch(variable: str) -> bool:
    value = os.environ.get(variable) or "0"
    if value.lower() not in _SWITCHES:
        raise InvalidArgumentError(f"{variable} must be 1 or 0, not {value!r}")
    return _SWITCHES[value.lower()]


def disk_chunk_size() -> int:
    value = os.environ.get("TMS_DISK_BACKUP_CHUNK_MB") or "0"
    if not value.isdecimal():
        raise InvalidArgumentError(f"TMS_DISK_BACKUP_CHUNK_MB must be a number, not {value!r}")
    return (int(value) or 256) << 20
