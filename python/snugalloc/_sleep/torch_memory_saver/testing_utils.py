"""What torch_memory_saver's examples import."""

import torch

from .utils import is_xpu

__all__ = ["empty_cache", "get_and_print_gpu_memory", "get_device", "is_xpu"]

empty_cache = torch.cuda.empty_cache


def get_device() -> str:
    return "cuda"


def get_and_print_gpu_memory(message: str, gpu_id: int = 0) -> int:
    """The driver's figure for the whole card, in bytes."""
    used = int(torch.cuda.device_memory_used(gpu_id))
    print(f"{message}: {used >> 20} MiB in use on GPU {gpu_id}")
    return used
