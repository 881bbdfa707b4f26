#!/usr/bin/env python3
"""Prints the trace of an everyday program whose sizes do not repeat.

Usage: patterns.py NAME [SCALE] > trace.csv. SCALE multiplies the length of the job.
"""

import argparse
import random
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20


class Trace:
    """Calls on the default stream, as the rows of a CSV file."""

    def __init__(self, seed: int = 1) -> None:
        self.dice = random.Random(seed)
        self.rows = ["action,id,size,stream"]
        self.sizes: list[int] = []

    def alloc(self, size: int) -> int:
        self.rows.append(f"alloc,{len(self.sizes)},{size},0")
        self.sizes.append(size)
        return len(self.sizes) - 1

    def free(self, *buffers: int) -> None:
        self.rows += [f"free,{each},{self.sizes[each]},0" for each in buffers]

    def step(self) -> None:
        self.rows.append("step,,,")

    def text(self) -> str:
        return "\n".join(self.rows) + "\n"


def decode(trace: Trace, scale: float) -> None:
    """Batched generation: each token remakes 32 cache tensors, a little larger."""
    for _ in range(21):
        trace.alloc(112 * MIB)
    cache = [trace.alloc(256 * 64 * KIB) for _ in range(32)]
    for length in range(257, 257 + int(600 * scale)):
        for at, old in enumerate(cache):
            hidden, cache[at] = trace.alloc(256 * KIB), trace.alloc(length * 64 * KIB)
            trace.free(old, hidden)
        trace.step()


@dataclass
class Request:
    length: int
    tokens_left: int
    cache: list[int]


def serve(trace: Trace, scale: float) -> None:
    """Six requests at a time, each with a growing cache of its own."""

    def arrive() -> Request:
        length, tokens = trace.dice.randint(64, 2000), trace.dice.randint(20, 500)
        return Request(length, tokens, [trace.alloc(length * 8 * KIB) for _ in range(32)])

    running = [arrive() for _ in range(6)]
    for _ in range(int(600 * scale)):
        for slot, request in enumerate(running):
            request.length += 1
            request.tokens_left -= 1
            for at, old in enumerate(request.cache):
                request.cache[at] = trace.alloc(request.length * 8 * KIB)
                trace.free(old)
            if request.tokens_left == 0:
                trace.free(*request.cache)
                running[slot] = arrive()
        trace.step()


def evaluate(trace: Trace, scale: float) -> None:
    """An evaluation loop: temporaries of changing size, and one output kept from each batch."""
    for _ in range(int(2000 * scale)):
        size = trace.dice.randint(64, 512) * MIB
        temporaries = [trace.alloc(size) for _ in range(4)]
        trace.alloc(1100 * KIB)
        trace.free(*temporaries)
        trace.step()


def replay_buffer(trace: Trace, scale: float) -> None:
    """A queue of the last 1,000 results, beside a temporary of changing size."""
    kept: deque[int] = deque()
    for _ in range(int(10000 * scale)):
        temporary = trace.alloc(trace.dice.randint(64, 512) * MIB)
        kept.append(trace.alloc(trace.dice.randint(1100 * KIB, 3 * MIB)))
        trace.free(temporary)
        if len(kept) > 1000:
            trace.free(kept.popleft())
        trace.step()


def survivors(trace: Trace, scale: float) -> None:
    """Small results outlive the large buffers made between them. Then comes one large request."""
    temporaries = []
    for _ in range(int(200 * scale)):
        temporaries.append(trace.alloc(32 * MIB))
        trace.alloc(1100 * KIB)
    trace.free(*temporaries)
    trace.step()
    trace.alloc(len(temporaries) * 20 * MIB)


def holes(trace: Trace, scale: float) -> None:
    """Thousands of holes, each too small for the requests that follow."""
    buffers = [trace.alloc(1200 * KIB) for _ in range(int(4000 * scale))]
    trace.free(*buffers[::2])
    trace.step()
    for _ in range(len(buffers) // 4):
        trace.alloc(2 * MIB)


PATTERNS: dict[str, Callable[[Trace, float], None]] = {
    each.__name__: each for each in (decode, serve, evaluate, replay_buffer, survivors, holes)
}


def pattern(name: str, scale: float = 1) -> str:
    trace = Trace()
    PATTERNS[name](trace, scale)
    return trace.text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PATTERNS)
    parser.add_argument("scale", type=float, nargs="?", default=1)
    options = parser.parse_args()
    sys.stdout.write(pattern(options.name, options.scale))


if __name__ == "__main__":
    main()
