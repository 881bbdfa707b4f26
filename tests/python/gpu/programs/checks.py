"""Runs a program's checks and prints their results, so that one process serves many tests."""

import faulthandler
import gc
import json
import os
import sys
import time
import traceback

import torch

MIB = 1 << 20
GIB = 1 << 30
_checks = []


def check(function):
    _checks.append(function)
    return function


def main():
    faulthandler.dump_traceback_later(float(os.environ.get("CHECKS_PATIENCE", 150)), exit=True)
    start = time.monotonic()
    results = {"backend": torch.cuda.get_allocator_backend()}
    for function in _checks:
        torch.manual_seed(0)
        try:
            results[function.__name__] = function()
            torch.cuda.synchronize()
        except Exception:
            results[function.__name__] = {"error": traceback.format_exc()}
        when = f"at {time.monotonic() - start:.1f} s"
        print(function.__name__, results[function.__name__], when, file=sys.stderr, flush=True)
        gc.collect()
        torch.cuda.empty_cache()
    print(json.dumps(results))


def on_snugalloc():
    return torch.cuda.get_allocator_backend() == "snugalloc"


def gpu_bytes(size, value=None):
    tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
    return tensor if value is None else tensor.fill_(value)


def stall(milliseconds=100):
    """Keeps the current stream busy for about that long."""
    torch.cuda._sleep(milliseconds * 2_000_000)


def digest(tensor):
    return tensor.double().sum().item()


def all_equal(tensor, value):
    return tensor.min().item() == tensor.max().item() == value
