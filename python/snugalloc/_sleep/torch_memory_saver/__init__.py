"""What `import torch_memory_saver` gives with the setting `torch_memory_saver:on`.

The modules here have the names that programs import. All state is in `snugalloc._sleep.saver`.
"""

from snugalloc._sleep.saver.interface import TorchMemorySaver

from .hooks.mode_preload import configure_subprocess

__all__ = ["TorchMemorySaver", "configure_subprocess", "torch_memory_saver"]

torch_memory_saver = TorchMemorySaver()
