"""Compiling an adapter against the installed framework, once."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .. import _native
from .._errors import InstallError
from . import cache

_PACKAGE = Path(__file__).absolute().parent.parent
LIBRARY = _PACKAGE / "lib" / "libsnugalloc.so.0"
_FLAGS = ("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fno-semantic-interposition", "-shared")
_MOST_LINES = 20


@dataclass(frozen=True)
class Recipe:
    name: str
    sources: Path
    """A folder, whose .cpp files are compiled as one unit: most of the time goes to headers."""
    target: str
    """What it is compiled against, for people to read."""
    identity: str = ""
    """Whatever else tells one build of the target from another."""
    flags: tuple[str, ...] = ()
    includes: tuple[Path, ...] = ()
    libraries: tuple[Path, ...] = ()
    """The process must have loaded them, so the adapter needs no search path."""


def build(recipe: Recipe) -> Path:
    """The adapter's shared library, from the cache or else compiled into it."""
    compiler = _compiler(recipe)

    def make(output: Path) -> None:
        print(f"snugalloc: compiling the adapter for {recipe.target}, once", file=sys.stderr)
        compile_to(recipe, output)

    try:
        programs = [Path(found) for word in compiler if (found := shutil.which(word))]
        key = _key(recipe, _command(recipe), [*programs, *recipe.libraries])
        return cache.fetch(f"{recipe.name}-{key}.so", make)
    except OSError as error:
        raise InstallError(
            f"cannot build the adapter for {recipe.target}: {error}. If that is the cache's "
            "folder, set SNUGALLOC_CACHE_DIR to one that you can write to."
        ) from error


def compile_to(recipe: Recipe, output: Path) -> None:
    """It leaves a source file beside the output."""
    unit = output.with_suffix(".cpp")
    files = sorted(recipe.sources.glob("*.cpp"))
    unit.write_bytes(b"".join(b'#include "%s"\n' % bytes(file) for file in files))
    # Before glibc 2.34, dlopen is in a library of its own.
    libraries = map(str, (*recipe.libraries, LIBRARY, "-ldl"))
    _run([*_command(recipe), str(unit), "-o", str(output), *libraries], recipe)


def _command(recipe: Recipe) -> list[str]:
    command = [*_compiler(recipe), *_FLAGS, *recipe.flags, f"-I{_PACKAGE / 'include'}"]
    for folder in recipe.includes:
        # Naming the system's own folder would put it before the C++ library's.
        if folder != Path("/usr/include"):
            command += ["-isystem", str(folder)]
    return command


def _compiler(recipe: Recipe) -> list[str]:
    words = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(words[0]) is None:
        raise InstallError(
            f"snugalloc has no ready adapter for this build of {recipe.target}, and there is no "
            f"compiler '{words[0]}' to make one. Install g++ 12 or later, or set CXX to a C++20 "
            "compiler. snugalloc's portable wheel needs none for PyPI's builds of PyTorch."
        )
    return words


def _key(recipe: Recipe, command: list[str], binaries: list[Path]) -> str:
    # Binaries count by size, not by time: the nodes of a cluster may share one cache.
    parts: list[object] = [_native.version(), os.uname().machine, recipe.target, recipe.identity]
    parts += [command, [(file.resolve().name, file.stat().st_size) for file in binaries]]
    for folder in (recipe.sources, _PACKAGE / "include"):
        parts += [(file.name, file.read_bytes()) for file in sorted(folder.rglob("*.[ch]*"))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _run(command: list[str], recipe: Recipe) -> None:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        lines = done.stdout.splitlines()
        first = next((at for at, line in enumerate(lines) if "error" in line), 0)
        raise InstallError(
            f"the adapter for {recipe.target} did not compile. It needs a C++20 compiler, such as "
            "g++ 12 or later, which CXX can name. If the framework is newer than snugalloc, "
            f"upgrade snugalloc.\n{shlex.join(command)}\nended with status {done.returncode}:\n"
            + "\n".join(lines[first : first + _MOST_LINES])
        )
