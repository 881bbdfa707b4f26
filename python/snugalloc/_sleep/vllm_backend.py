"""vLLM's `--sleep-mode-backend snugalloc`."""

import functools
import warnings
from typing import Any

from vllm.config import get_current_vllm_config_or_none
from vllm.device_allocator.cumem import CuMemAllocator
from vllm.device_allocator.sleep_mode_backend import CuMemBackend

from .._errors import InstallError
from .vllm_allocator import Allocator


class Backend(CuMemBackend):  # type: ignore[misc]
    """vLLM's own back end says which tags are saved, and makes its calls on our allocator."""

    def __init__(self) -> None:
        super().__init__()
        if not isinstance(CuMemAllocator.instance, Allocator):
            raise InstallError(
                "vLLM's sleep back end is snugalloc, but the model was not loaded into its pools. "
                "Start vLLM with 'snugalloc run', and with --enable-sleep-mode."
            )


@functools.cache
def supply_allocator_when_chosen() -> None:
    """A worker makes its back end only at the first sleep, and takes its pools from CuMemAllocator
    whichever was chosen. The choice is not known yet when plug-ins load."""
    get_own_instance = CuMemAllocator.get_instance

    def get_instance() -> Any:
        model = getattr(get_current_vllm_config_or_none(), "model_config", None)
        if CuMemAllocator.instance is None and model and model.sleep_mode_backend == "snugalloc":
            if getattr(model, "sleep_mode_offload_cudagraph", False):
                warnings.warn(
                    "vLLM puts its graphs' memory to sleep only with its own back end, so with "
                    "snugalloc's that memory stays on the GPU",
                    stacklevel=2,
                )
            CuMemAllocator.instance = Allocator()
        return get_own_instance()

    CuMemAllocator.get_instance = staticmethod(get_instance)
