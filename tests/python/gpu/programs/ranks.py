"""Under torchrun: trains one model with DDP and with FSDP, and prints what rank 0 saw."""

import json
import sys

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard


def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()


def train(network):
    torch.manual_seed(dist.get_rank())
    optimizer = torch.optim.SGD(network.parameters(), lr=0.5)
    losses = []
    for _ in range(6):
        loss = network(torch.randn(256, 1024, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return [loss.item() for loss in losses]


def sharded_by_layer():
    network = model()
    mesh = dist.init_device_mesh("cuda", (dist.get_world_size(),))
    for layer in network:
        fully_shard(layer, mesh=mesh)
    return fully_shard(network, mesh=mesh)


def registered_buffer():
    backend = dist.group.WORLD._get_backend(torch.device("cuda"))
    has_own = backend.supports_tensor_alloc(torch.device("cuda", 0))
    pool = torch.cuda.MemPool(backend.mem_allocator if has_own else None)
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.ones(1 << 22, device="cuda")
    backend.register_mem_pool(pool)
    dist.all_reduce(tensor)
    backend.deregister_mem_pool(pool)
    return [tensor.sum().item()]


def captured_collective():
    tensor, graph = torch.ones(1 << 20, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = tensor * 2
        dist.all_reduce(doubled)
    graph.replay()
    return [doubled.sum().item()]


torch.cuda.set_device(0)
dist.init_process_group(sys.argv[1])
results = {
    "ddp": train(torch.nn.parallel.DistributedDataParallel(model())),
    "fsdp": train(FullyShardedDataParallel(model(), device_id=0)),
}
if sys.argv[1] == "nccl":
    results["fully_shard"] = train(sharded_by_layer())
    results["registered"] = registered_buffer()
    results["captured"] = captured_collective()
backends = [None] * dist.get_world_size()
dist.all_gather_object(backends, torch.cuda.get_allocator_backend())
if dist.get_rank() == 0:
    print(json.dumps({"backends": backends, "results": results}))
dist.destroy_process_group()
