"""Trains a transformer on batches of changing length. It needs PyTorch and an NVIDIA GPU."""

import random

import torch

random.seed(0)
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 12).cuda()
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(40):
    batch = torch.randn(16, random.randint(128, 512), 1024, device="cuda")
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()

allocated = torch.cuda.max_memory_allocated() / 2**30
reserved = torch.cuda.max_memory_reserved() / 2**30
print(f"Tensors needed {allocated:.2f} GiB, and the allocator reserved {reserved:.2f} GiB.")
