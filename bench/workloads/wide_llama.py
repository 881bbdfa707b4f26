"""A Llama for inference whose weights, 338 MiB a layer, are nearly all of its memory."""

from typing import Any

import torch

VOCABULARY = 32000


def wide_llama(layers: int) -> Any:
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=4096,
        intermediate_size=11008,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    # Made in 16 bits, since converting it would double the live peak.
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    return model.eval().requires_grad_(False)


def next_token(model: Any, ids: torch.Tensor, cache: Any) -> tuple[torch.Tensor, Any, torch.Tensor]:
    """Returns the tokens, the cache, and a value that depends on every logit."""
    out = model(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1)
    return out.logits.argmax(-1), out.past_key_values, out.logits.float().norm()
