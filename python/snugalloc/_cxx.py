"""Imported before the extension, since a process gets only the first C++ library that is loaded.

The frameworks of a conda environment need its own, which may be newer than the system's.
"""

import os
import re
import sys
from pathlib import Path


def own_library(prefix: Path, user: Path) -> Path | None:
    """That of the Python in `prefix`, unless it has none, or one that is too old for `user`."""
    library = (prefix / "lib" / "libstdc++.so.6").resolve()
    release = re.fullmatch(r"libstdc\+\+\.so\.6\.0\.(\d+)", library.name)
    if release is None or prefix == Path("/usr"):
        return None
    needs = map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", user.read_bytes()))
    return library if int(release[1]) >= max(needs, default=0) else None


if _library := own_library(Path(sys.base_prefix), Path(__file__).parent / "lib/libsnugalloc.so.0"):
    import ctypes

    try:
        ctypes.CDLL("libstdc++.so.6", os.RTLD_NOLOAD)  # A second one would break the first.
    except OSError:
        ctypes.CDLL(str(_library))
