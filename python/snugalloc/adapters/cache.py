"""The folder of compiled adapters, which many processes may fill at once."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import InstallError

# A library ends in the digest of what comes before. The loader ignores it, and crashes on damage.
_DIGEST_SIZE = hashlib.sha256().digest_size


def fetch(name: str, make: Callable[[Path], None]) -> Path:
    """The cached file of this name. If it is missing or damaged, one process calls `make`."""
    file = _folder() / name
    if _is_whole(file):
        return file
    with _lock(file.with_suffix(".lock")) as alone:
        if _is_whole(file):
            return file
        prefix = f"{file.stem}.building-"
        for abandoned in file.parent.glob(f"{prefix}*") if alone else ():
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=file.parent) as scratch:
            made = Path(scratch) / name
            make(made)
            with made.open("r+b") as output:
                output.write(hashlib.sha256(output.read()).digest())
            made.replace(file)
    return file


def _folder() -> Path:
    if chosen := os.environ.get("SNUGALLOC_CACHE_DIR"):
        root = Path(chosen).absolute()
    elif (shared := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        root = shared / "snugalloc"
    else:
        try:
            root = Path.home() / ".cache" / "snugalloc"
        except RuntimeError:
            raise InstallError("this user has no home; set SNUGALLOC_CACHE_DIR") from None

    # What lies here gets run, so nobody else may be able to put it here.
    folder = root / f"adapters-{os.geteuid()}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise InstallError(
            f"{folder} must be a folder of your own that nobody else can write to. Remove it, or "
            "set SNUGALLOC_CACHE_DIR to another place."
        )
    return folder


def _is_whole(file: Path) -> bool:
    try:
        content = file.read_bytes()
    except FileNotFoundError:
        return False
    return hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]


@contextmanager
def _lock(path: Path) -> Iterator[bool]:
    """Ends with its process, however that ends. Gives False where the file system has no locks.

    Each process then builds for itself, which the rename keeps safe.
    """
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            locked = False
        else:
            locked = True
        try:
            yield locked
        finally:
            if locked:  # Closing would not do if another thread had forked meanwhile.
                fcntl.flock(file, fcntl.LOCK_UN)
