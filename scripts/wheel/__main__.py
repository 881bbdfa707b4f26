"""Builds one wheel for every supported Python and PyTorch, whose users need no compiler."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import nanobind

from . import adapters
from .toolchain import PLATFORM, Toolchain, environment
from .tools import ROOT, module, run, unpack

# nanobind has the stable ABI from this release on. Those before it need a build each.
_STABLE = "3.12"
_PYTHONS = ["3.10", "3.11", _STABLE, "3.13", "3.14", "3.15"]
# Triton's wheels carry the headers of ROCm 6 and 7.
_TRITONS = ("3.4.0", "3.6.0")
# What the process brings, and the wheel must not.
_LOADED_ALREADY = ("libc10*", "libtorch*", "libsycl*", "libsnugalloc*")


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.wheel", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist")
    parser.add_argument(
        "--torch",
        nargs="+",
        help="releases on PyPI, or folders of installed torch packages; default: all from 2.8 on",
    )
    parser.add_argument(
        "--for-tests",
        action="store_true",
        help="quick to build and slow to run, and only for this Python and the stable ABI",
    )
    options = parser.parse_args()
    if shutil.which("micromamba") is None:
        sys.exit("the portable wheel needs micromamba, to get a compiler for older systems")
    os.environ["CMAKE_BUILD_PARALLEL_LEVEL"] = str(jobs := len(os.sched_getaffinity(0)))
    own = "{}.{}".format(*sys.version_info)
    pythons = [own] if options.for_tests else _PYTHONS

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print("Getting the compiler", flush=True)
        toolchain = Toolchain(scratch)
        toolchain.activate("-O0 -s" if options.for_tests else "")
        print("Compiling the library", flush=True)
        tree = _build_base(scratch, toolchain, options.for_tests)
        for python in sorted({*pythons, own} - {_STABLE}, key=_PYTHONS.index):
            print(f"Compiling the extensions for Python {python}", flush=True)
            _add_extensions(scratch, tree / "snugalloc", python)
        adapters.add_to(tree / "snugalloc", options.torch or adapters.releases(), jobs)
        _add_licences(toolchain, next(tree.glob("*.dist-info")) / "licenses")
        print(_pack(scratch, tree, min(pythons[0], _STABLE), options.output))


def _python(scratch: Path, release: str) -> Path:
    return environment(scratch / release, f"python={release}") / "bin" / "python"


def _build_base(scratch: Path, toolchain: Toolchain, quickly: bool) -> Path:
    """Builds the package for the stable ABI, and returns where its wheel is unpacked."""
    rocm = "triton/backends/amd/include"
    headers = [unpack(f"triton=={v}", scratch / v, f"{rocm}/*") / rocm for v in _TRITONS]
    definitions = toolchain.definitions | {
        "SNUG_HIP": "OFF",
        "SNUG_ROCM_HEADERS": ";".join(map(str, headers)),
        # pip installs Intel's runtime into the prefix, five folders above the module.
        "SNUG_SYCL_RPATH": "$ORIGIN/../../../../..",
    }
    if quickly:
        definitions |= {"CMAKE_UNITY_BUILD": "ON", "CMAKE_UNITY_BUILD_BATCH_SIZE": "0"}
    settings = [f"-Ccmake.define.{name}={value}" for name, value in definitions.items()]
    settings.append(f"-Cwheel.py-api=cp{_STABLE.replace('.', '')}")
    pip = ("pip", "--python", _python(scratch, _STABLE))
    module(*pip, "wheel", "--wheel-dir", scratch / "base", *settings, ROOT)
    module("wheel", "unpack", "--dest", scratch / "tree", *scratch.glob("base/*.whl"))
    return next(scratch.glob("tree/*"))


def _add_extensions(scratch: Path, package: Path, release: str) -> None:
    build = scratch / f"extensions-{release}"
    definitions = {
        "CMAKE_BUILD_TYPE": "Release",
        "Python_EXECUTABLE": _python(scratch, release),
        "nanobind_ROOT": nanobind.cmake_dir(),
        "SNUG_PACKAGE": package,
    }
    flags = (f"-D{name}={value}" for name, value in definitions.items())
    run("cmake", "-S", ROOT / "python/native", "-B", build, *flags)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", package, "--component", "python", "--strip")


def _add_licences(toolchain: Toolchain, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    toolchain.copy_licences(folder)
    shutil.copy(ROOT / "third_party/dygraphs/LICENSE", folder / "dygraphs")
    installed = Path(nanobind.__file__).parent
    shutil.copy(next(installed.parent.glob("nanobind-*/**/LICENSE")), folder / "nanobind")
    robin_map = (installed / "ext/robin_map/include/tsl/robin_map.h").read_text()
    (folder / "robin_map").write_text(robin_map.partition("*/")[0])


def _pack(scratch: Path, tree: Path, oldest_python: str, output: Path) -> Path:
    """auditwheel gives the platform's tag, and refuses binaries that need a newer system."""
    (packed := scratch / "packed").mkdir()
    module("wheel", "pack", "--dest-dir", packed, tree)
    tag = f"--python-tag=cp{oldest_python.replace('.', '')}"
    module("wheel", "tags", "--remove", tag, *packed.iterdir())
    exclusions = (f"--exclude={name}" for name in _LOADED_ALREADY)
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # For patchelf.
    audit = ("auditwheel", "repair", f"--plat={PLATFORM}", "--only-plat", *exclusions)
    module(*audit, "--wheel-dir", scratch / "audited", *packed.iterdir())
    output.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(next(scratch.glob("audited/*.whl")), output))


if __name__ == "__main__":
    main()
