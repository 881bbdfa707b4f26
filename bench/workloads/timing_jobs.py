"""Jobs that show what a replay without kernels cannot."""

import random
from collections.abc import Callable

import torch
from jobs import Job, llama, tokens


def token_by_token() -> Job:
    """One sequence, so each kernel takes less time than its launch."""
    model = llama(8).eval()
    while True:
        ids, cache = tokens(32000, 1, random.randrange(16, 256)), None
        with torch.no_grad():
            for _ in range(8):
                out = model(input_ids=ids, past_key_values=cache, use_cache=True)
                ids, cache = out.logits[:, -1:].argmax(-1), out.past_key_values
        yield ids.sum()


def long_generate() -> Job:
    """A short prompt and 600 new tokens, each of which remakes the cache a little larger."""
    model = llama(16).eval()
    ids = tokens(32000, 32, 16)
    for count in (2, 600):  # The first step is not timed.
        out = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            min_new_tokens=count,
            max_new_tokens=count,
            pad_token_id=0,
        )
        yield out.sum()


def wide_layers() -> torch.nn.Module:
    def block() -> list[torch.nn.Module]:
        return [torch.nn.Linear(2048, 8192), torch.nn.GELU(), torch.nn.Linear(8192, 2048)]

    with torch.device("cuda"):
        return torch.nn.Sequential(*block(), *block(), *block()).half().requires_grad_(False)


def batch() -> torch.Tensor:
    return torch.randn(random.randrange(4096, 49152), 2048, device="cuda", dtype=torch.half)


def streams_ahead() -> Job:
    """Four streams serve 24 batches, which the host queues in a tenth of their time."""
    model = wide_layers()
    streams = [torch.cuda.Stream() for _ in range(4)]
    torch.cuda.synchronize()
    while True:
        for stream in streams * 6:
            with torch.cuda.stream(stream):
                out = model(batch()).float().mean()
        yield out


def prefetch_ahead() -> Job:
    """A second stream makes the batches, so their frees wait for the first, which is far behind."""
    model = wide_layers()
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    while True:
        for _ in range(24):
            with torch.cuda.stream(side):
                inputs = batch()
            main.wait_stream(side)
            inputs.record_stream(main)
            out = model(inputs).float().mean()
        yield out


TIMING_JOBS: dict[str, tuple[Callable[[], Job], int]] = {
    "token_by_token": (token_by_token, 25),
    "long_generate": (long_generate, 2),
    "streams_ahead": (streams_ahead, 8),
    "prefetch_ahead": (prefetch_ahead, 8),
}
