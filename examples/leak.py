"""A job with a leak: it keeps one result of every step. Without a GPU, it uses host memory."""

import snugalloc

MIB = 2**20
weights = snugalloc.Buffer(256 * MIB)
history = []


def step() -> None:
    activations = snugalloc.Buffer(128 * MIB)
    history.append(snugalloc.Buffer(16 * MIB))
    del activations


for _ in range(20):
    step()
    snugalloc.mark_step()
