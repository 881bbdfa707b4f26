"""Times whole calls of sleep and wake against pinned copies of as many bytes.

Run it with `snugalloc run -- python3 bench/sleep.py`.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch

import snugalloc
from common import card, print_table

MIB = 1 << 20
ROUNDS = 5
# As many tensors of as many bytes.
POOLS = [(4096, MIB // 4), (64, 16 * MIB), (128, 64 * MIB), (1, 8192 * MIB)]


def seconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(count: int, size: int) -> list[str]:
    total, tag = count * size, f"{count} x {size / MIB:g} MiB"
    device = torch.empty(total, dtype=torch.uint8, device="cuda")
    host = torch.empty(total, dtype=torch.uint8, pin_memory=True)
    with snugalloc.pool(tag):
        tensors = [torch.ones(size, dtype=torch.uint8, device="cuda") for _ in range(count)]
    held, free = snugalloc.pool_info(tag).held_bytes, torch.cuda.mem_get_info()[0]
    first = seconds(partial(snugalloc.sleep, tag))  # It makes the host buffer.
    given_back = (torch.cuda.mem_get_info()[0] - free) / held
    snugalloc.wake(tag)
    steps: list[Callable[[], object]] = [
        partial(snugalloc.sleep, tag),
        partial(host.copy_, device, non_blocking=True),
        partial(snugalloc.wake, tag),
        partial(device.copy_, host, non_blocking=True),
    ]
    rounds = [[seconds(step) for step in steps] for _ in range(ROUNDS)]
    save, down, restore, up = (total / median(times) / 1e9 for times in zip(*rounds, strict=True))
    assert all(tensor.min().item() == 1 for tensor in tensors)
    return [
        tag,
        f"{given_back:.1%}",
        f"{save:.1f} of {down:.1f} ({save / down:.0%})",
        f"{restore:.1f} of {up:.1f} ({restore / up:.0%})",
        f"{first * 1e3:.0f}",
    ]


def main() -> None:
    print(card())
    snugalloc.install()
    rows = []
    for count, size in POOLS:
        rows.append(measure(count, size))
        torch.cuda.empty_cache()
        snugalloc.clear_cache(kind="pinned")
    header = ["pool", "given back", "sleep, GB/s", "wake, GB/s", "first sleep, ms"]
    print_table(f"Medians of {ROUNDS}", header, rows)


if __name__ == "__main__":
    main()
