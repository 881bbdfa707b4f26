"""Two models of 4.4 GiB take turns. A step is one turn: a prompt, and eight tokens."""

from itertools import cycle

from jobs import Job, tokens
from wide_llama import VOCABULARY, next_token, wide_llama


def two_models() -> Job:
    models = [wide_llama(12), wide_llama(12)]

    def turns() -> Job:
        for model in cycle(models):
            ids, cache = tokens(VOCABULARY, 4, 256), None
            for _ in range(8):
                ids, cache, value = next_token(model, ids, cache)
            yield value

    return turns()
