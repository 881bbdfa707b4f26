#!/usr/bin/env python3
"""Prints the trace of a made-up job that mixes sizes, lifetimes, growth and phases at random.

Usage: mixes.py SEED [SCALE] > trace.csv. SCALE multiplies the length of each phase.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator

from patterns import KIB, MIB, Trace

# A habit allocates, yields, frees and yields again in each step, so that the lives of the
# buffers of several habits overlap. It keeps its live buffers in the list that it is given.
Habit = Callable[[Trace, list[int]], Iterator[None]]


def spread(trace: Trace, low: float, high: float) -> int:
    """As likely in one power of two as in another."""
    return round(math.exp(trace.dice.uniform(math.log(low), math.log(high))))


def sizes(trace: Trace, low: int, high: int) -> tuple[int, Callable[[], int]]:
    """A typical size, and a source of sizes up to it: one, a narrow range or a wide one."""
    top = spread(trace, low, high)
    bottom = top // trace.dice.choice((1, 2, 8, 64))
    unit = trace.dice.choice((512, 64 * KIB, MIB))
    return top, lambda: -(-trace.dice.randint(bottom, top) // unit) * unit


def count_of(trace: Trace, size: int, most: int) -> int:
    """How many such buffers take between 200 MiB and 3 GiB."""
    return max(1, min(most, spread(trace, 200 * MIB, 3072 * MIB) // size))


def temporaries(trace: Trace, live: list[int]) -> Iterator[None]:
    """A few large buffers that last one step."""
    top, size = sizes(trace, 16 * MIB, 1024 * MIB)
    count, alike = count_of(trace, top, 8), trace.dice.random() < 0.5
    while True:
        first = size()
        live += [trace.alloc(first if alike else size()) for _ in range(count)]
        yield
        trace.free(*live)
        live.clear()
        yield


def results(trace: Trace, live: list[int]) -> Iterator[None]:
    """One buffer a step, kept until it is the oldest of many."""
    top, size = sizes(trace, 256 * KIB, 64 * MIB)
    count = count_of(trace, top, 2000)
    while True:
        live.append(trace.alloc(size()))
        yield
        if len(live) > count:
            trace.free(live.pop(0))
        yield


def churn(trace: Trace, live: list[int]) -> Iterator[None]:
    """Buffers that are replaced at random."""
    top, size = sizes(trace, MIB, 256 * MIB)
    live += [trace.alloc(size()) for _ in range(count_of(trace, top, 1000))]
    while True:
        for _ in range(4):
            at = trace.dice.randrange(len(live))
            trace.free(live[at])
            live[at] = trace.alloc(size())
        yield
        yield


def growing(trace: Trace, live: list[int]) -> Iterator[None]:
    """Buffers that are remade a little larger, until they start over."""
    top = spread(trace, 2 * MIB, 256 * MIB)
    count, rise = count_of(trace, top, 32), top // spread(trace, 50, 2000)
    size = trace.dice.randint(top // 16, top // 2)
    live += [trace.alloc(size) for _ in range(count)]
    while True:
        size = size + rise if size < top else trace.dice.randint(top // 16, top // 2)
        for at, old in enumerate(live):
            live[at] = trace.alloc(size)
            trace.free(old)
        yield
        yield


def layers(trace: Trace, live: list[int]) -> Iterator[None]:
    """Activations that are freed in reverse, for a batch of changing length."""
    top = spread(trace, 8 * MIB, 256 * MIB)
    widths = [trace.dice.choice((1, 4, 4, 16)) for _ in range(count_of(trace, top // 2, 24))]
    while True:
        length = trace.dice.randint(top // 64, top // 16)
        for width in widths:
            scratch = trace.alloc(length * 4)
            live.append(trace.alloc(length * width))
            trace.free(scratch)
        yield
        trace.free(*reversed(live))
        live.clear()
        yield


def survivors(trace: Trace, live: list[int]) -> Iterator[None]:
    """Two sizes made in turn. All of the first then go, and one buffer takes their place."""
    first, second = spread(trace, 4 * MIB, 64 * MIB), spread(trace, MIB, 64 * MIB)
    count = count_of(trace, first + second, 500)
    while True:
        trace.free(*live)
        live[:] = [trace.alloc(size) for _ in range(count) for size in (first, second)]
        trace.free(*live[::2])
        live[:] = [*live[1::2], trace.alloc(first * count)]
        for _ in range(400):
            yield


HABITS: tuple[Habit, ...] = (temporaries, results, churn, growing, layers, survivors)


def phase(trace: Trace, scale: float) -> list[int]:
    """Runs a few habits side by side, and returns what they leave live."""
    owned: list[list[int]] = [[] for _ in range(trace.dice.randint(1, 3))]
    habits = [trace.dice.choice(HABITS)(trace, live) for live in owned]
    for _ in range(int(spread(trace, 50, 1000) * scale)):
        for habit in habits + habits:
            next(habit)
        trace.step()
    return [buffer for live in owned for buffer in live]


def mix(seed: int, scale: float = 1) -> str:
    trace = Trace(seed)
    for _ in range(trace.dice.randint(0, 20)):
        trace.alloc(spread(trace, 4 * MIB, 256 * MIB))
    for _ in range(trace.dice.randint(1, 3)):
        left = phase(trace, scale)
        share_freed = trace.dice.choice((0, 0.5, 0.9, 1))
        trace.free(*(buffer for buffer in left if trace.dice.random() < share_freed))
        if trace.dice.random() < 0.3:
            trace.free(trace.alloc(spread(trace, 512 * MIB, 4096 * MIB)))
    return trace.text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("scale", type=float, nargs="?", default=1)
    options = parser.parse_args()
    sys.stdout.write(mix(options.seed, options.scale))


if __name__ == "__main__":
    main()
