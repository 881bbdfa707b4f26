"""The adapters that come compiled in the portable wheel. This does not import PyTorch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).absolute().parent.parent / "lib" / "adapters"


@dataclass(frozen=True)
class Torch:
    folder: Path
    version: str
    commit: str
    cxx11_abi: bool


def find(name: str, torch: Torch) -> Path | None:
    """The adapter that was made for exactly this build of PyTorch, if there is one."""
    if not FOLDER.is_dir():
        return None
    file = FOLDER / file_name(name, torch)
    return file if file.exists() else None


def file_name(name: str, torch: Torch) -> str:
    # A patched build may have the version and the commit of a release, but not its libraries. These
    # are small, define the allocator's interface, and are the same for every release of Python.
    digest = hashlib.sha256(repr((torch.version, torch.commit, torch.cxx11_abi)).encode())
    for library in sorted(torch.folder.glob("lib/libc10*.so")):
        digest.update(library.read_bytes())
    return f"{name}-{torch.version}-{digest.hexdigest()[:32]}.so"
