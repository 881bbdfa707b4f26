"""Inference with 6.4 GiB of weights, which Accelerate offloads if it is given a budget."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from jobs import Job, tokens
from wide_llama import VOCABULARY, next_token, wide_llama


def prefill(model: Any) -> Job:
    """A step is one pass over 8,192 tokens, which reads each weight many times."""
    while True:
        out = model(input_ids=tokens(VOCABULARY, 8, 1024), use_cache=False, logits_to_keep=1)
        yield out.logits.float().norm()


def generation(model: Any) -> Job:
    """A step is one token of one sequence, which reads each weight once."""
    ids, cache = tokens(VOCABULARY, 1, 64), None
    while True:
        ids, cache, value = next_token(model, ids, cache)
        yield value


def dispatched(model: Any, use: Callable[[Any], Job], budget: int) -> Job:
    """What `from_pretrained(device_map="auto", max_memory=...)` does, as part of the first step."""
    accelerate = import_module("accelerate")
    places = accelerate.infer_auto_device_map(
        model, max_memory={0: budget, "cpu": "64GiB"}, no_split_module_classes=["LlamaDecoderLayer"]
    )
    skipped = model._skip_keys_device_placement
    yield from use(accelerate.dispatch_model(model, places, skip_keys=skipped))


def offload(use: Callable[[Any], Job], budget: int | None = None) -> Job:
    # Always made on the device, so that the seed gives the same weights.
    model = wide_llama(18)
    return use(model) if budget is None else dispatched(model.cpu(), use, budget)
