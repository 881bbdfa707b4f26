"""The part of `snugalloc check` that tries one framework's adapter. The command runs this file.

It is a script, so that it can also say why the package does not load in this Python.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import platform
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

_COUNT = 1 << 18
_SUM = _COUNT * (_COUNT - 1) // 2
_SIGNS_OF_A_BUSY_DEVICE = ("out of memory", "out_of_memory", "busy or unavailable")


def _tell(**message: object) -> None:
    print(f"\x1e{json.dumps(message)}", flush=True)


def _end(outcome: str, detail: str) -> NoReturn:
    _tell(outcome=outcome, detail=detail)
    sys.exit()


def _end_with(outcome: str, what: str, error: Exception) -> NoReturn:
    traceback.print_exc(limit=-3)
    _end(outcome, f"{what}: {type(error).__name__}: {error}")


# Each gives an array of the first numbers on the device, and their sum as read from there.


def _use_torch(torch: Any, _backend: str, device: int) -> tuple[object, int]:
    kind = "xpu" if getattr(torch.version, "xpu", None) else "cuda"
    if not getattr(torch, kind).is_available():
        _end("skipped", "this PyTorch finds no GPU")
    if kind == "cuda" and (allocator := torch.cuda.get_allocator_backend()) != "snugalloc":
        _end("failed", f"PyTorch is still on its allocator {allocator!r}")
    array = torch.arange(_COUNT).to(f"{kind}:{device}")
    return array, int(array.cpu().sum())


def _use_cupy(cupy: Any, backend: str, device: int) -> tuple[object, int]:
    if backend != "cuda":
        _end("skipped", "it needs the cuda backend")
    with cupy.cuda.Device(device):
        array = cupy.asarray(range(_COUNT))
        return array, int(array.get().sum())


def _use_numba(_numba: Any, backend: str, device: int) -> tuple[object, int]:
    cuda = importlib.import_module("numba.cuda")
    if backend != "cuda" or not cuda.is_available():
        _end("skipped", "this Numba finds no NVIDIA GPU")
    cuda.select_device(device)
    array = cuda.to_device(importlib.import_module("numpy").arange(_COUNT))
    return array, int(array.copy_to_host().sum())


_FRAMEWORKS = {
    "torch": ("torch", _use_torch),
    "cupy": ("cupy", _use_cupy),
    "numba": ("numba.cuda", _use_numba),
}


def _load(name: str, backend: str) -> tuple[Any, Any]:
    """The package and the framework, which is then on it."""
    if importlib.util.find_spec(name) is None:
        _end("skipped", "it is not installed")
    if backend in ("host", "sim"):
        _end("skipped", f"it does not use the {backend} backend")
    try:
        framework = importlib.import_module(name)
        _tell(fact=[name, str(framework.__version__)])
        importlib.import_module(_FRAMEWORKS[name][0])
        package = importlib.import_module("snugalloc")
    except Exception as error:
        _end_with("unchecked", "an import fails", error)
    if name == "cupy" and framework.cuda.runtime.is_hip:
        _end("skipped", "there is none for ROCm")
    try:
        package.install()
    except Exception as error:
        _end_with("failed", "it does not load", error)
    return package, framework


def _main(name: str, wanted_backend: str) -> None:
    _tell(fact=["Python", f"{platform.python_version()}, {sys.executable}"])
    package, framework = _load(name, wanted_backend)
    _tell(loaded=True)
    request = json.loads(sys.stdin.readline())
    device = request["device"]
    try:
        _array, total = _FRAMEWORKS[name][1](framework, request["backend"], device)
        live = package.active_memory(device)
    except Exception as error:
        busy = any(sign in str(error).lower() for sign in _SIGNS_OF_A_BUSY_DEVICE)
        _end_with("unchecked" if busy else "failed", "it loads, but does not allocate", error)
    if live < _COUNT:
        _end("failed", "its array did not come from snugalloc")
    if total != _SUM:
        _end("failed", "its array came back with other numbers")
    _end("passed", f"an array on device {device} came from snugalloc")


if __name__ == "__main__":
    # Python has put the package's own folder first, where the folder around it is needed.
    _package = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if folder != str(_package)]
    if str(_package.parent) not in sys.path:
        sys.path.insert(0, str(_package.parent))
    _main(*sys.argv[1:])
