"""Loading the compiled adapter that fits the installed PyTorch. Nothing here starts a driver."""

import ctypes
import functools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import _cuda, _recording, _stacks
from .._boot._snugalloc_watcher import SAVER, is_on
from .._errors import InstallError
from . import builder, ready, torch_nccl, torch_recipes

_OLDEST = (2, 8)
_OLDEST_FOR_INTEL = (2, 11)
_INTEL = "0x8086"
_Recipes = Callable[[ready.Torch], builder.Recipe]


def install() -> None:
    if _replace_allocator() and _stacks.heed_settings():
        follow_backward_passes()


@functools.cache
def follow_backward_passes() -> None:
    _load("torch_autograd", torch_recipes.for_autograd)


@functools.cache
def _replace_allocator() -> bool:
    """False with no GPU that this PyTorch could use."""
    if hip := torch.version.hip:
        if not (_exists("/dev/kfd") or _exists("/dev/dxg")):
            return False
        _check_one_hip_runtime()
        _take_over_cuda(lambda build: torch_recipes.for_rocm(build, hip))
        _say_that_rocm_is_untried()
        return True
    if (cuda := torch.version.cuda) and _cuda.has_driver():
        _take_over_cuda(lambda build: torch_recipes.for_cuda(build, cuda))
        return True
    if getattr(torch.version, "xpu", None) and _has_intel_gpu():
        _check_version(_OLDEST_FOR_INTEL)
        _check_not_started("its Intel GPU", torch.xpu.is_initialized())
        _load("torch_xpu", torch_recipes.for_xpu)
        return True
    return False


def _take_over_cuda(recipe_for: _Recipes) -> None:
    """PyTorch calls AMD's GPUs "cuda" too."""
    _check_version(_OLDEST)
    _check_not_started("CUDA", torch.cuda.is_initialized())
    _check_preloads()
    torch_nccl.guard_registration(_load("torch_cuda", recipe_for))
    if _release() < (2, 11):
        _keep_allocators_of_pools()
    _recording.when_recording(_mark_optimizer_steps)


def _check_one_hip_runtime() -> None:
    maps = Path("/proc/self/maps").read_text(errors="replace")
    if len(runtimes := set(re.findall(r"/.*/libamdhip64[^/\n]*$", maps, re.M))) > 1:
        raise InstallError(
            f"this process has loaded several HIP runtimes: {', '.join(sorted(runtimes))}. Import "
            "torch before snugalloc's first allocation, so that both use PyTorch's."
        )


def _say_that_rocm_is_untried() -> None:
    # The job's other processes inherit the variable.
    if "SNUGALLOC_ROCM_NOTED" not in os.environ:
        os.environ["SNUGALLOC_ROCM_NOTED"] = "1"
        print(
            "snugalloc: no AMD GPU has run the adapter for PyTorch on ROCm. Run 'snugalloc check' "
            "before you trust it with a job.",
            file=sys.stderr,
        )


def _keep_allocators_of_pools() -> None:
    """These releases do not own a MemPool's allocator, which a tensor needs when it is freed."""
    start = torch.cuda.MemPool.__init__
    kept = set()

    @functools.wraps(start)
    def start_and_keep(self: object, allocator: object = None, *more: Any, **named: Any) -> None:
        kept.add(allocator)
        start(self, allocator, *more, **named)

    torch.cuda.MemPool.__init__ = start_and_keep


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


def _describe() -> ready.Torch:
    return ready.Torch(
        folder=Path(torch.__file__).parent,
        version=str(torch.__version__),
        commit=torch.version.git_version,
        cxx11_abi=torch.compiled_with_cxx11_abi(),
    )


def _release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))


def _check_version(oldest: tuple[int, int]) -> None:
    if _release() < oldest:
        raise InstallError(
            f"snugalloc needs PyTorch {oldest[0]}.{oldest[1]} or later, and this is "
            f"{torch.__version__}. Upgrade it, or use the pluggable pair of docs/pytorch.md."
        )


def _check_not_started(device: str, started: bool) -> None:
    if started:
        raise InstallError(
            f"PyTorch has already started {device} on its own allocator. Call snugalloc.install() "
            "before the first use of the GPU, or start the program with 'snugalloc run'."
        )


def _check_preloads() -> None:
    if SAVER in os.environ.get("LD_PRELOAD", "") and not is_on(SAVER):
        raise InstallError(
            "torch_memory_saver is preloaded. It hooks cudaMalloc, which snugalloc does not call, "
            "so it would pause nothing. Add torch_memory_saver:on to SNUGALLOC_CONF, for "
            "snugalloc's stand-in, or use its hook_mode 'torch'."
        )


def _load(name: str, recipe_for: _Recipes) -> ctypes.CDLL:
    build = _describe()
    file = ready.find(name, build) or builder.build(recipe_for(build))
    try:
        adapter = ctypes.CDLL(str(file))
        entry = getattr(adapter, f"snug_install_{name}")
    except (OSError, AttributeError) as error:
        raise InstallError(
            f"the adapter for PyTorch {build.version} does not load: {error}. If it was compiled "
            "here, set CXX to a compiler whose C++ library is no newer than the one that this "
            "Python has loaded. If it came with snugalloc, install that again."
        ) from error
    entry.restype = ctypes.c_char_p
    if (problem := entry()) is not None:
        raise InstallError(f"cannot put PyTorch {build.version} on snugalloc: {problem.decode()}")
    return adapter
