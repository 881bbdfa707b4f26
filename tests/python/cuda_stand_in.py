"""Builds the tests of tests/vendors/torch_cuda, and runs them on the stand-in for CUDA."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from snugalloc.adapters import builder

_TESTS = Path(__file__).parents[1]
_SOURCES = sorted((_TESTS / "vendors/torch_cuda").glob("*.cpp"))
CASES = [
    f"{suite}.{name}"
    for file in _SOURCES
    for suite, name in re.findall(r"^TEST(?:_F)?\(\s*(\w+),\s*(\w+)\)", file.read_text(), re.M)
]
assert CASES, "pytest would skip an empty list"


def runtime_for(cuda_version):
    # The package under test is BUILD/python/snugalloc.
    major = cuda_version.split(".")[0]
    folder = "cuda_12_stand_in" if major == "12" else "cuda_stand_in"
    return builder.LIBRARY.parents[3] / folder / f"libcudart.so.{major}"


class Program:
    """The tests, linked to one release's c10 and to the adapter that was built for it."""

    def __init__(self, recipe, adapter, runtime, folder):
        self._file = folder / "tests"
        c10 = [library for library in recipe.libraries if library.name.startswith("libc10")]
        # The loader takes all three names for one library. The tests have their own ATen.
        for name in (runtime.name, "libcuda.so.1", "libtorch_cpu.so"):
            (folder / name).symlink_to(runtime)
        settings = ("SNUGALLOC_", "PYTORCH_", "GTEST_", "LD_BIND_NOW")
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(settings)}
        self._env["LD_LIBRARY_PATH"] = f"{folder}:{c10[0].parent}:{builder.LIBRARY.parent}"

        unit = folder / "tests.cpp"
        unit.write_text("".join(f'#include "{file}"\n' for file in _SOURCES))
        command = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++20", *recipe.flags]
        command += [f"-I{_TESTS}", f"-I{_TESTS.parent / 'include'}"]
        command += [f"-isystem{path}" for path in recipe.includes if path != Path("/usr/include")]
        command += [unit, "-o", self._file, adapter, builder.LIBRARY, *c10, runtime]
        # The stand-in has only those of the runtime's functions that get called.
        command += ["-lgtest_main", "-lgtest", "-pthread", "-Wl,--allow-shlib-undefined"]
        subprocess.run(command, env=self._env, check=True)

    def run(self, case):
        command = [self._file, f"--gtest_filter={case}"]
        return subprocess.run(command, env=self._env, capture_output=True, text=True, timeout=120)
