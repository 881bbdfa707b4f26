"""Choosing Numba's memory manager."""

from numba import config, cuda

from .._errors import InstallError


def install() -> None:
    # The simulator has no device memory, nor the classes that a manager is made from.
    if config.ENABLE_CUDASIM:
        return
    from numba.cuda.cudadrv.driver import driver

    from .numba_manager import MemoryManager

    contexts = filter(None, (device.primary_context for device in driver.devices.values()))
    if any(not isinstance(context.memory_manager, MemoryManager) for context in contexts):
        raise InstallError(
            "Numba has made a CUDA context already, which keeps its own memory manager. Call "
            "snugalloc.install() before the first use of the GPU, or use 'snugalloc run'."
        )
    cuda.set_memory_manager(MemoryManager)
