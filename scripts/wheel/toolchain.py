"""A compiler whose output runs where PyTorch's wheels do: with glibc 2.28 and GCC 7's libstdc++."""

import json
import os
import shutil
from pathlib import Path

from .tools import run

PLATFORM = "manylinux_2_28_x86_64"
_PREFIX = "x86_64-conda-linux-gnu-"
_INLINED = ("fmt=9", "cli11=2", "nlohmann_json=3")


def environment(folder: Path, *packages: str) -> Path:
    run(
        "micromamba",
        "create",
        "--yes",
        "--override-channels",
        "-c",
        "conda-forge",
        "-p",
        folder,
        *packages,
    )
    return folder


class Toolchain:
    def __init__(self, folder: Path) -> None:
        compiler = ("gxx_impl_linux-64=12", "sysroot_linux-64=2.28")
        self.root = environment(folder / "gcc", *compiler, "zlib", *_INLINED)
        # These would make every binary search this temporary folder for its libraries.
        next(self.root.glob("lib/gcc/*/*/specs")).unlink()
        self._old = environment(folder / "old", "--no-deps", "libstdcxx-ng=7.3.0")
        self._own = folder / "own"
        (headers := self._own / "include").mkdir(parents=True)

        # conda-forge has no static libbacktrace or ncurses, so those are the system's.
        shutil.copy(_file_of("c++", "libbacktrace.a"), self._own)
        shutil.copy(_file_of("c++", "include/backtrace.h"), headers)
        for header in ("curses.h", "ncurses_dll.h", "unctrl.h"):
            shutil.copy(Path("/usr/include") / header, headers)
        self.definitions = {
            "CMAKE_PREFIX_PATH": self.root,
            "SNUG_CURSES_INCLUDE_DIR": headers,
            "SNUG_CURSES_LIBRARY": _file_of("c++", "libncursesw.a"),
            "SNUG_TINFO_LIBRARY": _file_of("c++", "libtinfo.a"),
        }

    def activate(self, flags: str) -> None:
        """Makes it the compiler of this process and its children. `flags` come after all others."""
        # The C++ library is the old one, which the process shares with PyTorch. What it lacks comes
        # from the compiler's own, as hidden copies.
        new = _file_of(self.root / "bin" / f"{_PREFIX}g++", "libstdc++.a")
        (self._own / "libstdc++.so").write_text(f'INPUT("{self._old}/lib/libstdc++.so.6" "{new}")')
        for variable, name in (("CC", "gcc"), ("CXX", "g++")):
            wrapper = self._own / name
            wrapper.write_text(
                f'#!/bin/sh\nexec "{self.root}/bin/{_PREFIX}{name}" -B"{self._own}/" "$@" '
                f"-pthread -Wl,--exclude-libs,libstdc++.a {flags}\n"
            )
            wrapper.chmod(0o755)
            os.environ[variable] = str(wrapper)

    def copy_licences(self, to: Path) -> None:
        """Of what ends up inside the binaries."""
        for package in _INLINED:
            name = package.partition("=")[0]
            (record,) = self.root.glob(f"conda-meta/{name}-*.json")
            source = Path(json.loads(record.read_text())["extracted_package_dir"])
            shutil.copytree(source / "info/licenses", to / name)
        shutil.copy("/usr/share/doc/libncurses-dev/copyright", to / "ncurses")
        header = (self._own / "include/backtrace.h").read_text()
        (to / "libbacktrace").write_text(header.partition("*/")[0])


def _file_of(compiler: object, name: str) -> Path:
    file = Path(run(compiler, f"-print-file-name={name}").strip())
    if not file.is_absolute():
        raise SystemExit(f"{compiler} has no {name}; the wheel is built on Debian 12")
    return file.resolve()
