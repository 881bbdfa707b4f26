"""GPT-2's training, where one batch in fifty is long and more than doubles the live memory."""

from itertools import count

import torch
from jobs import Job, lm_loss, train


def long_batch(first: int, period: int) -> Job:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
    lengths = (1024 if step >= first and (step - first) % period == 0 else 384 for step in count())
    return train(model, lambda: lm_loss(model, 10, next(lengths)), autocast=True)
