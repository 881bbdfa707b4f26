"""Runs each job named on standard input and prints its figures, for compare_training.py.

After each job the allocator gives back all it can, so the next one starts cold. With an argument,
the jobs run on that libsnugalloc.so.
"""

import ctypes
import gc
import json
import sys

import torch
from run import run_job, use_pluggable


def trim(library: str) -> None:
    snug = ctypes.CDLL(library)
    snug.snug_last_error.restype = ctypes.c_char_p
    allocator = ctypes.c_void_p()
    if snug.snug_default_allocator(ctypes.byref(allocator)) or snug.snug_trim(
        allocator, 0, ctypes.c_size_t(0)
    ):
        raise RuntimeError(snug.snug_last_error().decode())


def main(library: str | None = None) -> None:
    if library:
        use_pluggable(library)
    torch.cuda.mem_get_info()  # Makes the context now, outside another worker's measurement.
    print("{}", flush=True)
    for line in sys.stdin:
        figures, _ = run_job(line.strip())
        gc.collect()
        if library:
            trim(library)
        else:
            torch.cuda.empty_cache()
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
