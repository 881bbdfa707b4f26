"""Times sending tensors to another process, until it has read a byte of each and dropped them.

Run it with and without `snugalloc run --`.
"""

import time
from typing import Any

import torch
import torch.multiprocessing as mp

from common import card, print_table

MIB = 1 << 20


def filled(size: int) -> Any:
    return torch.ones(size, dtype=torch.uint8, device="cuda")


def receive(pipe: Any) -> None:
    pipe.send(int(filled(1)))
    while tensors := pipe.recv():
        total = sum(int(tensor[-1]) for tensor in tensors)
        del tensors
        pipe.send(total)


def send(pipe: Any, tensors: list[Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    pipe.send(tensors)
    assert pipe.recv() == len(tensors)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    ours, theirs = mp.Pipe()
    child = mp.get_context("spawn").Process(target=receive, args=(theirs,))
    child.start()
    theirs.close()
    ours.recv()
    many = send(ours, [filled(3 * MIB if index % 3 == 0 else MIB // 16) for index in range(1500)])
    first, *later = (send(ours, [filled(2048 * MIB)]) for _ in range(20))
    ours.send([])
    child.join()
    print_table(
        f"Milliseconds on {card()}",
        ["allocator", "1,500 tensors", "2 GiB, first", "2 GiB, mean of the next 19"],
        [
            [
                torch.cuda.get_allocator_backend(),
                *(f"{ms:.1f}" for ms in (many, first, sum(later) / 19)),
            ]
        ],
    )


if __name__ == "__main__":
    main()
