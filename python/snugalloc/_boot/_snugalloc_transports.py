"""Switches off what communication libraries cannot do safely with mapped pages.

They look for PyTorch's `expandable_segments:True`, or for nothing, and read their variables once
as they start. So this runs before the program does, and stands alone as the watcher does.
"""

import os
import sys

_SAFE_VALUES = {
    # Registrations outlive the pages under them.
    "NCCL_GRAPH_REGISTER": "0",
    # It would register only the first page of a buffer.
    "UCX_CUDA_COPY_REG_WHOLE_ALLOC": "off",
    # CUDA's own handles for other processes do not cover mapped pages.
    "OMPI_MCA_btl_smcuda_use_cuda_ipc": "0",
}
_OFF_BY_DEFAULT = (
    "TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK",
    "NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK",
)
_OFF = ("0", "n", "no", "off", "false")


def make_safe() -> None:
    if not _is_paged():
        return
    wanted = dict(_SAFE_VALUES)
    wanted.update((name, "0") for name in _OFF_BY_DEFAULT if os.environ.get(name))
    for name, value in wanted.items():
        if os.environ.get(name, "").lower() not in _OFF:
            _replace(name, value)
    _replace("UCX_TLS", _without_cuda_ipc(os.environ.get("UCX_TLS", "")))


def _is_paged() -> bool:
    strategy = "auto"
    for setting in os.environ.get("SNUGALLOC_CONF", "").split(","):
        name, _, value = setting.partition(":")
        if name.strip() == "strategy":
            strategy = value.strip()
    return strategy not in ("segments", "buffers")


def _without_cuda_ipc(transports: str) -> str:
    """That transport sends only the first page of a buffer. `cuda` stands for three."""
    names = transports.lstrip("^").split(",")
    if transports.startswith("^"):
        return transports if {"cuda", "cuda_ipc"} & set(names) else transports + ",cuda_ipc"
    if not transports or "all" in names:
        return "^cuda_ipc"
    kept = ["cuda_copy" if name in ("cuda", "cuda_ipc") else name for name in names]
    return transports if kept == names else ",".join(dict.fromkeys(kept))


def _replace(name: str, value: str) -> None:
    old = os.environ.get(name)
    if old and old != value and sys.stderr is not None:
        sys.stderr.write(
            f"snugalloc: {name}={old!r} is not safe with mapped pages, so it is now {value!r}. "
            "To keep it, put strategy:segments in SNUGALLOC_CONF.\n"
        )
    os.environ[name] = value
