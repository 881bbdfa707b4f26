"""The PyTorch jobs behind bench/traces.

A job is an endless iterator that yields a scalar tensor after every step. Models have random
weights and inputs are seeded, so nothing is downloaded.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F

Job = Iterator[torch.Tensor]


def train(model: Any, batch_loss: Callable[[], torch.Tensor], autocast: bool = False) -> Job:
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-5)
    model.train()
    while True:
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            loss = batch_loss()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.detach()


def tokens(vocab: int, batch: int, length: int) -> torch.Tensor:
    return torch.randint(5, vocab, (batch, length), device="cuda")


def lm_loss(model: Any, batch: int, length: int) -> torch.Tensor:
    ids = tokens(model.config.vocab_size, batch, length)
    return model(input_ids=ids, labels=ids, use_cache=False).loss


def text_length(median: int, most: int) -> int:
    return max(16, min(most, int(random.lognormvariate(0, 0.6) * median)))


def llama(layers: int = 16) -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=32000,
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=8192,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config).bfloat16()


def gpt2_train() -> Job:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config()).cuda()
    return train(model, lambda: lm_loss(model, 8, 1024), autocast=True)


def llama_checkpointed() -> Job:
    model = llama()
    model.gradient_checkpointing_enable()
    return train(model, lambda: lm_loss(model, 4, text_length(900, 4096)))


def llama_lora() -> Job:
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(llama(), LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
    return train(model, lambda: lm_loss(model, 4, text_length(500, 2048)))


def llama_generate() -> Job:
    model = llama(8).eval()
    while True:
        ids = tokens(32000, random.choice([8, 16, 32, 64]), text_length(600, 2048))
        out = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            min_new_tokens=40,
            max_new_tokens=40,
            pad_token_id=0,
        )
        yield out.sum()


def moe_train() -> Job:
    from transformers import MixtralConfig, MixtralForCausalLM

    config = MixtralConfig(
        vocab_size=32000,
        hidden_size=1024,
        intermediate_size=3584,
        num_hidden_layers=6,
        num_attention_heads=16,
        num_key_value_heads=4,
        experts_implementation="eager",
    )
    with torch.device("cuda"):
        model = MixtralForCausalLM(config).bfloat16()
    return train(model, lambda: lm_loss(model, 8, 2048))


def resnet_multiscale() -> Job:
    import torchvision

    model = torchvision.models.resnet50().cuda()

    def loss() -> torch.Tensor:
        side = random.randrange(160, 353, 32)
        images = torch.randn(64, 3, side, side, device="cuda")
        return F.cross_entropy(model(images), torch.randint(1000, (64,), device="cuda"))

    return train(model, loss, autocast=True)


def gnn_train() -> Job:
    from torch_geometric.nn.models import GAT

    model = GAT(128, 256, 4, 40, heads=4).cuda()

    def loss() -> torch.Tensor:
        nodes = random.randrange(20_000, 120_000)
        edges = torch.randint(nodes, (2, nodes * random.randrange(4, 12)), device="cuda")
        out = model(torch.randn(nodes, 128, device="cuda"), edges)
        return F.cross_entropy(out, torch.randint(40, (nodes,), device="cuda"))

    return train(model, loss)


def bert_serve_streams() -> Job:
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig()).cuda().half().eval()
    streams = [torch.cuda.Stream() for _ in range(4)]
    torch.cuda.synchronize()
    while True:
        for stream in streams:
            with torch.cuda.stream(stream), torch.no_grad():
                ids = tokens(30000, random.randrange(8, 256), text_length(160, 512))
                out = model(ids).pooler_output.float().sum()
        yield out


# Each job with its number of steps.
JOBS: dict[str, tuple[Callable[[], Job], int]] = {
    "gpt2_train": (gpt2_train, 20),
    "llama_checkpointed": (llama_checkpointed, 30),
    "llama_lora": (llama_lora, 40),
    "llama_generate": (llama_generate, 10),
    "moe_train": (moe_train, 20),
    "resnet_multiscale": (resnet_multiscale, 40),
    "gnn_train": (gnn_train, 100),
    "bert_serve_streams": (bert_serve_streams, 50),
}
