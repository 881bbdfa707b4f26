"""Runs each job named on standard input and prints its figures, for compare_training.py.

After each job the allocator gives back all it can, so the next one starts cold.
"""

import gc
import json
import sys
from importlib import import_module

import torch
from run import run_job

# An import in the middle of a job would draw on its seed, and give the first run other shapes.
LIBRARIES = ["peft", "torchvision", "torch_geometric.nn.models"]
LIBRARIES += [f"transformers.models.{m}.modeling_{m}" for m in ("bert", "gpt2", "llama", "mixtral")]


def main() -> None:
    for library in LIBRARIES:
        import_module(library)
    torch.cuda.mem_get_info()  # Makes the context now, outside another worker's measurement.
    print("{}", flush=True)
    for line in sys.stdin:
        figures, _ = run_job(line.strip())
        gc.collect()
        torch.cuda.empty_cache()
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
