"""The entry point that every vLLM process loads, wherever snugalloc is installed."""

import contextlib

from .._boot import _snugalloc_watcher


def register() -> None:
    try:
        from vllm.device_allocator.sleep_mode_backend import SleepModeBackendFactory
    except ImportError:  # This release has no back ends to choose from.
        return
    with contextlib.suppress(ValueError):  # Plug-ins may be loaded twice.
        SleepModeBackendFactory.register_backend(
            "snugalloc", "snugalloc._sleep.vllm_backend", "Backend"
        )
    if not _snugalloc_watcher.is_watching():
        return
    from vllm.platforms import current_platform

    if current_platform.is_cuda_alike():
        from .vllm_backend import supply_allocator_when_chosen

        supply_allocator_when_chosen()
