"""A small job with two streams, a graph and a tagged pool. It may end by asking for too much."""

import json
import sys

import torch

import snugalloc

STEPS = 4


def train():
    torch.manual_seed(0)
    with snugalloc.pool("weights"):
        layers = [torch.nn.Linear(1024, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 16)]
        model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for step in range(STEPS):
        with torch.cuda.stream(side):
            batch = torch.randn(512 * (1 + step), 1024, device="cuda")
        main.wait_stream(side)
        batch.record_stream(main)
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = (batch.repeat(8, 1) * 2).sum()
    graph.replay()
    assert result.isfinite().item()

    snugalloc.sleep("weights")
    torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    snugalloc.wake("weights")


train()
print(json.dumps({"peak_live": snugalloc.stats().all.live.peak}), flush=True)
if len(sys.argv) > 1:
    torch.empty(int(sys.argv[1]), dtype=torch.uint8, device="cuda")
