"""Jobs for two processes on one card. The last two are small, and repeat their results exactly."""

import jobs
import torch
from jobs import Job, tokens, train
from wide_llama import VOCABULARY, next_token, wide_llama


def gpt2_train() -> Job:
    """Its weights are drawn on the device, which saves seconds at each start."""
    with torch.device("cuda"):
        return jobs.gpt2_train()


def answering(seed: int, turn: int) -> Job:
    """A model of 4.4 GiB answers one prompt again and again. A step is a token."""
    torch.manual_seed(seed)
    model, prompt = wide_llama(12), tokens(VOCABULARY, 4, 256)

    def answers() -> Job:
        while True:
            ids, cache = prompt, None
            for _ in range(turn):
                ids, cache, value = next_token(model, ids, cache)
                yield value

    return answers()


def small_answering(seed: int, turn: int) -> Job:
    """The same with 1.5 GiB of matrices."""
    torch.manual_seed(seed)
    weights = [torch.randn(4096, 4096, device="cuda").div_(64) for _ in range(24)]
    prompt = torch.randn(64, 4096, device="cuda")

    def answers() -> Job:
        while True:
            state = prompt
            for _ in range(turn):
                for weight in weights:
                    state = (state @ weight * 2).tanh()
                yield state.sum()

    return answers()


def small_training(rows: int) -> Job:
    """Its activations take 64 KiB a row, and little is live between steps."""
    with torch.device("cuda"):
        layers = [each for _ in range(8) for each in (torch.nn.Linear(1024, 1024), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers)
    return train(model, lambda: model(torch.randn(rows, 1024, device="cuda")).square().mean())
