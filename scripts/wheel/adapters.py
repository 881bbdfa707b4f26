"""Compiles the ready adapters, with the recipes of the package that they go into."""

import json
import runpy
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from .tools import module, unpack

_OLDEST = Version("2.8")
_PARTS = ("include/*", "lib/libc10*", "lib/libtorch_cpu.so", "version.py")


def releases() -> list[str]:
    """Those on PyPI, from the oldest that is supported."""
    versions = json.loads(module("pip", "index", "versions", "--json", "torch"))["versions"]
    return [each for each in reversed(versions) if Version(each) >= _OLDEST]


def add_to(package: Path, wanted: list[str], jobs: int) -> None:
    """Each wanted one is a release on PyPI, or the folder of an installed `torch` package."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(package.parent))
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(_add, wanted))


def _add(wanted: str) -> None:
    from snugalloc.adapters import builder, ready, torch_recipes

    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), Path(wanted).absolute()
        if not folder.is_dir():
            folder = unpack(f"torch=={wanted}", scratch, *(f"torch/{p}" for p in _PARTS)) / "torch"
        about = runpy.run_path(str(folder / "version.py"))
        if not about["cuda"]:
            sys.exit(f"PyTorch {about['__version__']} in {folder} is not built for CUDA")
        torch = ready.Torch(folder, about["__version__"], about["git_version"], cxx11_abi=True)
        includes = _cuda_headers(about["cuda"], scratch / "cuda")
        print(f"Compiling the adapters for PyTorch {torch.version}", flush=True)
        ready.FOLDER.mkdir(exist_ok=True)
        for recipe in (
            torch_recipes.for_cuda_with(torch, includes),
            torch_recipes.for_autograd(torch),
        ):
            builder.compile_to(recipe, scratch / "adapter.so")
            shutil.copy(scratch / "adapter.so", ready.FOLDER / ready.file_name(recipe.name, torch))


def _cuda_headers(version: str, folder: Path) -> list[Path]:
    old = version.startswith("12.")
    for name in ("runtime-cu12", "nvcc-cu12") if old else ("runtime", "crt"):
        unpack(f"nvidia-cuda-{name}=={version}.*", folder, "nvidia/*/include/*")
    return sorted(folder.glob("nvidia/*/include"))
