"""CUDA graphs, pools and compiled models."""

import contextlib
import ctypes
import gc
import subprocess
import tempfile
import threading

import torch
import torch._inductor.config
from checks import GIB, MIB, all_equal, check, digest, gpu_bytes, main, on_snugalloc, stall


def disturb():
    """Would overwrite any memory that a graph had not kept."""
    torch.cuda.empty_cache()
    return [gpu_bytes(size * MIB, 255) for size in (1, 4, 16, 64, 256)]


def model():
    layers = [torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)]
    return torch.nn.Sequential(*layers).cuda()


@check
def shared_pool():
    source = torch.zeros(16 * MIB, device="cuda")
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(first):
        middle = ((source + 1) * 2).sqrt()
    reserved = torch.cuda.memory_reserved()
    with torch.cuda.graph(second, pool=first.pool()):
        result = middle * 3
    grew = torch.cuda.memory_reserved() - reserved
    others = disturb()
    digests = []
    for value in (1, 7):
        source.fill_(value)
        first.replay()
        second.replay()
        digests.append(digest(result))
    intact = all(all_equal(other, 255) for other in others)
    del first, second, middle, result, others, source
    torch.cuda.empty_cache()
    return {
        "digests": digests,
        "grew": grew,
        "intact": intact,
        "left": torch.cuda.memory_reserved(),
    }


@check
def fragmented_capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        parts = [gpu_bytes(32 * MIB, value) for value in range(8)]
        del parts[::2]
        for size in (100, 128):
            parts[0] += gpu_bytes(size * MIB, 1)[-32 * MIB :]
    others = disturb()
    graph.replay()
    graph.replay()
    return [[part.min().item(), part.max().item()] for part in parts + others]


@check
def forked_streams():
    source = torch.ones(4 * MIB, device="cuda")
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream(priority=-1)
    with torch.cuda.graph(graph):
        doubled = source * 2
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            stall(10)
            branch = doubled + 1
        doubled.record_stream(side)
        del doubled
        trunk = source * 10 + 5
        torch.cuda.current_stream().wait_stream(side)
        result = trunk + branch
    graph.replay()
    return digest(result)


@check
def pinned_in_capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = torch.full((MIB,), 3.0, pin_memory=True).cuda(non_blocking=True)
    others = [torch.zeros(MIB, pin_memory=True) for _ in range(4)]
    graph.replay()
    return [digest(result), len(others)]


@check
def graphed_training():
    network = model()
    inputs = torch.randn(64, 512, device="cuda")
    graphed = torch.cuda.make_graphed_callables(network, (inputs,))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = graphed(torch.randn_like(inputs)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        disturb()
    return losses


@check
def capture_while_polling():
    """Another thread's misses ask about events all through a capture in the strictest mode."""
    streams = [torch.cuda.Stream() for _ in range(2)]
    capturing = threading.Event()
    rounds = []

    def allocate(count):
        with torch.cuda.stream(streams[count % 2]):
            gpu_bytes((1 + count * 7 % 50) * MIB).record_stream(streams[1 - count % 2])

    def poll():
        capturing.wait()
        for count in range(60):
            allocate(count)
            rounds.append(count)

    if not on_snugalloc():
        return None  # Its cudaMalloc on the other thread would break the capture.
    for stream in streams:
        with torch.cuda.stream(stream):
            stall(300)
    for count in range(20):
        allocate(count)
    source, graph = torch.ones(MIB, device="cuda"), torch.cuda.CUDAGraph()
    thread = threading.Thread(target=poll)
    thread.start()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        capturing.set()
        result = source + 1
        thread.join()
        result = result * 2
        graph.capture_end()
    torch.cuda.synchronize()
    graph.replay()
    return [len(rounds), digest(result)]


@check
def mem_pool():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        inside = gpu_bytes(64 * MIB, 1)
        uses = pool.use_count()
    outside = gpu_bytes(64 * MIB, 2)

    def in_pool(tensor):
        return any(0 <= tensor.data_ptr() - s["address"] < s["total_size"] for s in pool.snapshot())

    found = [uses, pool.use_count(), in_pool(inside), in_pool(outside)]
    del inside, outside
    torch.cuda.empty_cache()
    with torch.cuda.use_mem_pool(pool):
        gpu_bytes(64 * MIB)
    reserved = torch.cuda.memory_reserved()
    pool = None
    gc.collect()
    return [*found, reserved - torch.cuda.memory_reserved()]


COUNTING_ALLOCATOR = """
#include <stddef.h>
int cudaMalloc(void**, size_t), cudaFree(void*);
size_t held;
void* take(size_t size, int device, void* stream) {
  void* pointer = 0;
  held += size;
  return cudaMalloc(&pointer, size) ? 0 : pointer;
}
void give(void* pointer, size_t size, int device, void* stream) { held -= size; cudaFree(pointer); }
"""


@check
def mem_pool_with_allocator():
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/counting.so"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=COUNTING_ALLOCATOR, text=True, check=True)
        allocator = torch.cuda.memory.CUDAPluggableAllocator(library, "take", "give")
        held = ctypes.c_size_t.in_dll(ctypes.CDLL(library), "held")
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        tensors = [gpu_bytes(30 * MIB, 1), gpu_bytes(1000, 2)]
    found = [held.value, sorted(segment["total_size"] for segment in pool.snapshot())]
    del tensors, pool
    gc.collect()
    return [*found, held.value]


@check
def reduce_overhead():
    """A branch after a graph break makes PyTorch go back to a checkpoint of the pool."""
    network = model()

    @torch.compile(mode="reduce-overhead")
    def step(inputs, up):
        hidden = network(inputs)
        torch._dynamo.graph_break()
        return (hidden.sin() if up else hidden.cos() * 2).square().mean()

    losses = []
    for up in (True, True, True, False, False, False, True, False):
        torch.compiler.cudagraph_mark_step_begin()
        network.zero_grad()
        loss = step(torch.randn(256, 512, device="cuda"), up)
        loss.backward()
        losses += [loss.item(), digest(network[0].weight.grad.abs())]
        disturb()
    manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
    return {"losses": losses, "checkpoints": manager.debug_checkpointing_counter}


@check
def failed_capture():
    graph = torch.cuda.CUDAGraph()
    source = torch.ones(8, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()), contextlib.suppress(RuntimeError):
        graph.capture_begin()
        with contextlib.suppress(RuntimeError):
            source[0].item()
        graph.capture_end()
    gpu_bytes(GIB, 1)
    before = torch.cuda.memory_reserved()
    if not on_snugalloc():
        # From here on its own empty_cache fails an assertion, or frees nothing.
        torch.cuda.empty_cache = lambda: None
        return None
    torch.cuda.empty_cache()
    return before - torch.cuda.memory_reserved() >= GIB


torch._inductor.config.compile_threads = 1
torch._inductor.config.triton.slow_path_cudagraph_asserts = True
main()
