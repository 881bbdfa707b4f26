"""Runs each job named on standard input and prints its figures, for the comparison scripts.

A number after the name is the most bytes that the job's allocator may hold: a plain allocation
takes the rest of the card. After each job the allocator gives back all it can, so the next one
starts cold.
"""

import ctypes
import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import torch
from run import run_job

# An import in the middle of a job would draw on its seed, and give the first run other shapes.
LIBRARIES = ["peft", "torchvision", "torch_geometric.nn.models"]
LIBRARIES += [f"transformers.models.{m}.modeling_{m}" for m in ("bert", "gpt2", "llama", "mixtral")]


@contextmanager
def card_filled_but_for(room: int) -> Iterator[None]:
    driver = ctypes.CDLL("libcuda.so.1")
    page = 2 << 20
    size = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - room
    ballast = ctypes.c_uint64()
    if error := driver.cuMemAlloc_v2(ctypes.byref(ballast), ctypes.c_size_t(size + -size % page)):
        raise RuntimeError(f"cuMemAlloc failed with {error}")
    try:
        yield
    finally:
        if error := driver.cuMemFree_v2(ballast):
            raise RuntimeError(f"cuMemFree failed with {error}")


def measure(name: str, room: str = "") -> dict[str, Any]:
    torch.cuda.reset_peak_memory_stats()
    try:
        with card_filled_but_for(int(room)) if room else nullcontext():
            figures, _ = run_job(name)
    except torch.OutOfMemoryError:
        return {"out_of_memory": True}
    return figures | {"peak_live": torch.cuda.memory_stats()["requested_bytes.all.peak"]}


def import_libraries() -> None:
    for library in LIBRARIES:
        import_module(library)


def main() -> None:
    import_libraries()
    torch.cuda.mem_get_info()  # Makes the context now, outside another worker's measurement.
    print("{}", flush=True)
    for line in sys.stdin:
        figures = measure(*line.split())
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
