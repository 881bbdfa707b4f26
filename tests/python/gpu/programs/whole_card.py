"""What needs the GPU to itself, and has no counterpart in PyTorch."""

import torch
from checks import GIB, MIB, all_equal, check, digest, gpu_bytes, main

import snugalloc


def free_bytes():
    return torch.cuda.mem_get_info()[0]


@check
def pool_grows_past_what_it_freed():
    total, pool = torch.cuda.mem_get_info()[1], torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        gpu_bytes(total * 60 // 80)
        tensor = gpu_bytes(total * 70 // 80)
    return all_equal(tensor[-MIB:].fill_(1), 1)


@check
def sleep_and_wake():
    inputs = torch.randn(64, 4096, device="cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        inputs @ inputs.T  # Makes cuBLAS's workspace outside the pool.
    with snugalloc.pool("weights"):
        weights = [torch.randn(4096, 4096, device="cuda") / 64 for _ in range(32)]
        with torch.cuda.graph(graph, stream=stream):
            result = inputs
            for weight in weights:
                result = (result @ weight).tanh()
    with snugalloc.pool("cache"):
        cache = gpu_bytes(GIB, 7)
    graph.replay()
    before = [digest(result), *map(digest, weights)]
    torch.cuda.empty_cache()
    held = sum(snugalloc.pool_info(tag).held_bytes for tag in ("weights", "cache"))
    free = free_bytes()
    snugalloc.sleep("weights")
    snugalloc.sleep("cache", keep_contents=False)
    given_back = (free_bytes() - free) / held

    rival = gpu_bytes(free_bytes() - GIB, 1)
    try:
        snugalloc.wake("weights")
        refusal = None
    except snugalloc.OutOfMemoryError as error:
        refusal = str(error)
    still = snugalloc.pool_info("weights")
    del rival
    snugalloc.wake("weights")
    snugalloc.wake("cache")
    result.zero_()
    graph.replay()
    return {
        "given_back": given_back,
        "refusal": refusal,
        "still": [still.asleep, still.held_bytes],
        "same": before == [digest(result), *map(digest, weights)],
        "cache_works": all_equal(cache.fill_(2), 2),
    }


main()
