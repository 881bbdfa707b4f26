"""Runs one JAX training job, and prints its figures.

No job gathers or scatters, since a scatter's atomic additions would change the loss from run to
run. Layers are scanned, which keeps compiling short.
"""

import argparse
import json
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Array = Any
Tree = Any
Batch = tuple[Array, Array]  # Inputs and labels.


@dataclass(frozen=True)
class Job:
    shapes: Tree
    """Of the weights. The last axis of each is its output."""
    logits: Callable[[Tree, Array], Array]
    batches: list[Batch]
    donates: bool = True
    """Whether a step updates the weights in place."""


def normalised(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    return jax.nn.standardize(x.astype(jnp.float32), axis).astype(x.dtype)


def embedded(table: Array, tokens: Array) -> Array:
    return normalised(jax.nn.one_hot(tokens, len(table), dtype=table.dtype) @ table)


def texts(vocabulary: int, rows: int, lengths: list[int]) -> list[Batch]:
    random = np.random.default_rng(0)
    drawn = [random.zipf(1.3, (rows, length + 1)) % vocabulary for length in lengths]
    return [(each[:, :-1].astype(np.int32), each[:, 1:].astype(np.int32)) for each in drawn]


def transformer(shrink: int) -> Job:
    layers, heads, width, length, vocabulary = 8, 16, 1024 // shrink, 512 // shrink, 8192 // shrink

    def layer(x: Array, weights: Tree) -> tuple[Array, None]:
        projected = (normalised(x) @ weights["qkv"]).reshape(*x.shape[:2], 3 * heads, -1)
        mixed = jax.nn.dot_product_attention(*jnp.split(projected, 3, axis=2), is_causal=True)
        x += mixed.reshape(x.shape) @ weights["mix"]
        return x + jax.nn.gelu(normalised(x) @ weights["up"]) @ weights["down"], None

    def logits(weights: Tree, tokens: Array) -> Array:
        x = embedded(weights["tokens"], tokens) + weights["positions"]
        return normalised(jax.lax.scan(layer, x, weights["layers"])[0]) @ weights["head"]

    shapes = {
        "tokens": (vocabulary, width),
        "positions": (length, width),
        "layers": {
            "qkv": (layers, width, 3 * width),
            "mix": (layers, width, width),
            "up": (layers, width, 4 * width),
            "down": (layers, 4 * width, width),
        },
        "head": (width, vocabulary),
    }
    return Job(shapes, logits, texts(vocabulary, 8, [length] * 4))


def resnet(shrink: int) -> Job:
    """Donates nothing, as is `jax.jit`'s default, so each step allocates the weights anew."""
    images, side, classes = 128 // shrink, 128 // shrink, 1000
    widths = [8, *(width // shrink for width in (64, 128, 256))]

    def convolve(x: Array, kernel: Array, stride: int = 1) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, "SAME", dimension_numbers=layout)
        return normalised(y, (0, 1, 2))

    def block(x: Array, kernels: Tree) -> tuple[Array, None]:
        return jax.nn.relu(x + convolve(jax.nn.relu(convolve(x, kernels[0])), kernels[1])), None

    def logits(weights: Tree, pixels: Array) -> Array:
        # cuDNN's fast kernels want a multiple of eight channels.
        x = jnp.pad(pixels.astype(jnp.bfloat16) / 255, [(0, 0)] * 3 + [(0, widths[0] - 3)])
        for stage in weights["stages"]:
            x, _ = jax.lax.scan(block, jax.nn.relu(convolve(x, stage["down"], 2)), stage["blocks"])
        return x.mean((1, 2)) @ weights["head"]

    stages = [
        {"down": (3, 3, before, width), "blocks": [(3, 3, 3, width, width)] * 2}
        for before, width in pairwise(widths)
    ]
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(4, images, side, side, 3), dtype=np.uint8)
    labels = random.integers(classes, size=(4, images), dtype=np.int32)
    batches = list(zip(pixels, labels, strict=True))
    return Job({"stages": stages, "head": (widths[-1], classes)}, logits, batches, donates=False)


def bucketed_gru(shrink: int) -> Job:
    """Sequences padded to one of four lengths, so the memory that a step needs keeps changing."""
    rows, width, vocabulary = 512 // shrink, 2048 // shrink, 4096 // shrink

    def logits(weights: Tree, tokens: Array) -> Array:
        def cell(state: Array, given: Array) -> tuple[Array, Array]:
            reset, keep, new = jnp.split(given, 3, axis=-1)
            own_reset, own_keep, own_new = jnp.split(state @ weights["state"], 3, axis=-1)
            new = jnp.tanh(new + jax.nn.sigmoid(reset + own_reset) * own_new)
            state = new + jax.nn.sigmoid(keep + own_keep) * (state - new)
            return state, state

        given = embedded(weights["tokens"], tokens.T) @ weights["input"]
        _, states = jax.lax.scan(cell, jnp.zeros((rows, width), given.dtype), given)
        return states.swapaxes(0, 1) @ weights["head"]

    shapes = {
        "tokens": (vocabulary, width // 4),
        "input": (width // 4, 3 * width),
        "state": (width, 3 * width),
        "head": (width, vocabulary),
    }
    return Job(shapes, logits, texts(vocabulary, rows, [56, 32, 80, 112, 32, 112, 56, 80]))


JOBS = {job.__name__: job for job in (transformer, resnet, bucketed_gru)}


def first_weights(job: Job) -> Tree:
    """Drawn on the host, since JAX's generator is slow to compile."""
    random = np.random.default_rng(0)
    return jax.tree.map(
        lambda shape: (random.random(shape, np.float32) - 0.5) * 0.06,
        job.shapes,
        is_leaf=lambda node: isinstance(node, tuple),
    )


def train(job: Job, weights: Tree, steps: int) -> dict[str, float]:
    """Goes through the batches once, and then times `steps` more."""
    optimiser = optax.adam(1e-4)

    def loss_of(weights: Tree, inputs: Array, labels: Array) -> Array:
        halves = jax.tree.map(lambda each: each.astype(jnp.bfloat16), weights)
        logits = job.logits(halves, inputs).astype(jnp.float32)
        return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[-1])).mean()

    def update(weights: Tree, moments: Tree, batch: Batch) -> Tree:
        loss, gradients = jax.value_and_grad(loss_of)(weights, *batch)
        changes, moments = optimiser.update(gradients, moments)
        return optax.apply_updates(weights, changes), moments, loss

    step = jax.jit(update, donate_argnums=(0, 1) if job.donates else ())
    weights = jax.device_put(weights)
    moments = jax.jit(optimiser.init)(weights)
    seconds = defaultdict(list)
    for index in range(-len(job.batches), steps):
        batch = job.batches[index % len(job.batches)]
        began = time.perf_counter()
        weights, moments, loss = jax.block_until_ready(step(weights, moments, batch))
        if index >= 0:
            seconds[batch[0].shape].append(time.perf_counter() - began)
    # One median over several shapes would fall in the gap between two of them.
    return {"loss": float(loss), "step_ms": fmean(map(median, seconds.values())) * 1e3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(JOBS))
    parser.add_argument("--steps", type=int, default=48)
    parser.add_argument("--tiny", action="store_true", help="small enough for a CPU")
    parser.add_argument(
        "--wait", action="store_true", help="print a line and read one before starting the device"
    )
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be 1 or more")

    job = JOBS[args.name](16 if args.tiny else 1)
    weights = first_weights(job)
    events: Counter[str] = Counter()
    jax.monitoring.register_event_listener(lambda event, **_: events.update([event]))
    if args.wait:
        print("{}", flush=True)
        if not sys.stdin.readline():
            return
    if jax.default_backend() == "cpu" and not args.tiny:
        sys.exit("JAX found no GPU.")
    figures = train(job, weights, args.steps)
    figures["cache_misses"] = events["/jax/compilation_cache/cache_misses"]
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
