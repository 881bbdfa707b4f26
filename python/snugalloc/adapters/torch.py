"""Loading the compiled adapter that fits the installed PyTorch. Nothing here starts a driver."""

import ctypes
import functools
import os
import re
from pathlib import Path

import torch

from .. import _cuda, _recording, _stacks
from .._errors import InstallError
from . import builder, torch_nccl, torch_recipes

_OLDEST = (2, 11)
_INTEL = "0x8086"


def install() -> None:
    if _replace_allocator() and _stacks.heed_settings():
        follow_backward_passes()


@functools.cache
def follow_backward_passes() -> None:
    _load(torch_recipes.for_autograd(_describe()))


@functools.cache
def _replace_allocator() -> bool:
    """False with no GPU that this PyTorch could use."""
    if torch.version.hip:
        if _exists("/dev/kfd") or _exists("/dev/dxg"):
            raise InstallError(
                "snugalloc's full adapter is not for PyTorch on ROCm. Without 'snugalloc run' and "
                "snugalloc.install(), use the pluggable pair snug_torch_malloc and snug_torch_free "
                f"of {builder.LIBRARY}: see docs/pytorch.md."
            )
        return False
    if torch.version.cuda and _cuda.has_driver():
        _check_version()
        _check_not_started("CUDA", torch.cuda.is_initialized())
        _check_preloads()
        torch_nccl.guard_registration(
            _load(torch_recipes.for_cuda(_describe(), torch.version.cuda))
        )
        _recording.when_recording(_mark_optimizer_steps)
        return True
    if getattr(torch.version, "xpu", None) and _has_intel_gpu():
        _check_version()
        _check_not_started("its Intel GPU", torch.xpu.is_initialized())
        _load(torch_recipes.for_xpu(_describe()))
        return True
    return False


def _mark_optimizer_steps() -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    def after_step(*_: object) -> None:
        # The compiler could not trace the call, and a job on the CPU must not start the driver.
        if not torch.compiler.is_compiling() and torch.cuda.is_initialized():
            _recording.mark_step_for_program()

    register_optimizer_step_post_hook(after_step)


def _exists(path: str) -> bool:
    return Path(path).exists()


def _has_intel_gpu() -> bool:
    vendors = Path("/sys/class/drm").glob("renderD*/device/vendor")
    return _exists("/dev/dxg") or any(file.read_text().strip() == _INTEL for file in vendors)


def _describe() -> torch_recipes.Torch:
    return torch_recipes.Torch(
        folder=Path(torch.__file__).parent,
        version=str(torch.__version__),
        commit=torch.version.git_version,
        cxx11_abi=torch.compiled_with_cxx11_abi(),
    )


def _check_version() -> None:
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST:
        raise InstallError(
            f"snugalloc needs PyTorch {_OLDEST[0]}.{_OLDEST[1]} or later, and this is "
            f"{torch.__version__}. Upgrade it, or use the pluggable pair of docs/pytorch.md."
        )


def _check_not_started(device: str, started: bool) -> None:
    if started:
        raise InstallError(
            f"PyTorch has already started {device} on its own allocator. Call snugalloc.install() "
            "before the first use of the GPU, or start the program with 'snugalloc run'."
        )


def _check_preloads() -> None:
    if "torch_memory_saver" in os.environ.get("LD_PRELOAD", ""):
        raise InstallError(
            "torch_memory_saver is preloaded. It hooks cudaMalloc, which snugalloc does not call, "
            "so it would pause nothing. Use its hook_mode 'torch', use snugalloc.sleep, or run "
            "without snugalloc."
        )


def _load(recipe: builder.Recipe) -> ctypes.CDLL:
    file = builder.build(recipe)
    try:
        adapter = ctypes.CDLL(str(file))
        entry = getattr(adapter, f"snug_install_{recipe.name}")
    except (OSError, AttributeError) as error:
        raise InstallError(
            f"the adapter for {recipe.target} was built but does not load: {error}. Set CXX to a "
            "compiler whose C++ library is no newer than the one that this Python has loaded."
        ) from error
    entry.restype = ctypes.c_char_p
    if (problem := entry()) is not None:
        raise InstallError(f"cannot put {recipe.target} on snugalloc: {problem.decode()}")
    return adapter
