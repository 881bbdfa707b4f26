"""What works on PyTorch's own allocator, and has to work on snugalloc in the same way."""

import ctypes
import faulthandler
import gc
import os
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from checks import MIB, all_equal, check, gpu_bytes, main, on_snugalloc, stall


def pinned_bytes(size):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True)


@check
def case_18_no_request_waits_for_another_streams_kernel():
    side = torch.cuda.Stream()
    stall(1)
    pinned_bytes(MIB)
    with torch.cuda.stream(side):
        stall(6000)
    for size in range(12, 108, 4):
        pinned_bytes(size * MIB)
        gpu_bytes(8 * size * MIB)
    return not side.query()


@check
def case_20_finished_pinned_batches_are_reused_beside_a_kernel():
    side, target = torch.cuda.Stream(), gpu_bytes(32 * MIB)
    places = set()
    stall(2000)
    for _ in range(40):
        with torch.cuda.stream(side):
            batch = pinned_bytes(32 * MIB)
            target.copy_(batch, non_blocking=True)
        side.synchronize()
        places.add(batch.data_ptr())
        del batch
    return len(places) == 1


@check
def case_22_a_pools_allocator_may_collect_garbage():
    driver, graph, tensor = ctypes.CDLL("libcuda.so.1"), torch.cuda.CUDAGraph(), gpu_bytes(MIB)
    with torch.cuda.graph(graph):
        garbage = [graph, tensor + 1, torch.cuda.MemPool()]
    del graph
    address, size = ctypes.c_void_p, ctypes.c_size_t

    @ctypes.CFUNCTYPE(address, size, ctypes.c_int, address)
    def allocate(count, *_):
        garbage.clear()
        pointer = address()
        driver.cuMemAlloc_v2(ctypes.byref(pointer), size(count))
        return pointer.value

    @ctypes.CFUNCTYPE(None, address, size, ctypes.c_int, address)
    def release(pointer, *_):
        driver.cuMemFree_v2(address(pointer))

    if not on_snugalloc():
        garbage.clear()  # PyTorch's allocator does not let a pool end while another is in use.
    functions = (ctypes.cast(each, address).value for each in (allocate, release))
    allocator = torch._C._cuda_customAllocator(*functions)
    pool = torch.cuda.MemPool(allocator)
    with torch.cuda.use_mem_pool(pool):
        inside = gpu_bytes(30 * MIB, 3)
    right = all_equal(inside, 3) and not garbage
    del inside, pool
    gc.collect()
    return right


@check
def case_25_a_pool_that_nccl_has_registered_keeps_its_memory():
    with tempfile.TemporaryDirectory() as folder:
        device = torch.device("cuda", 0)
        store = dist.FileStore(f"{folder}/store", 1)
        dist.init_process_group("nccl", store=store, rank=0, world_size=1, device_id=device)
        backend = dist.group.WORLD._get_backend(device)
        pool = torch.cuda.MemPool(no_split=True)
        with torch.cuda.use_mem_pool(pool):
            tensor = torch.ones(MIB, device=device)
        backend.register_mem_pool(pool)
        dist.all_reduce(tensor)
        right = all_equal(tensor, 1)
        backend.deregister_mem_pool(pool)
        plain = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(plain):
            tensor = torch.ones(MIB, device=device)
        backend.register_mem_pool(plain)
        with torch.cuda.use_mem_pool(plain), torch.cuda.stream(torch.cuda.Stream()):
            later = torch.ones(16 * MIB, device=device)
            dist.all_reduce(later)
            right = right and all_equal(later, 1)
        dist.all_reduce(tensor)
        right = right and all_equal(tensor, 1)
        address = later.data_ptr()
        del tensor, later
        torch.cuda.empty_cache()
        right = right and address in [segment["address"] for segment in plain.snapshot()]
        backend.deregister_mem_pool(plain)
        del plain, pool
        dist.destroy_process_group()
    return right


@check
def case_27_the_backend_may_be_named_again():
    torch._C._accelerator_setAllocatorSettings(os.environ["PYTORCH_CUDA_ALLOC_CONF"])
    return all_equal(gpu_bytes(MIB, 1), 1)


@check
def case_28_tensors_on_a_green_contexts_stream():
    driver, ref = ctypes.CDLL("libcuda.so.1"), ctypes.byref
    whole, part, rest = (ctypes.create_string_buffer(1024) for _ in range(3))
    count, description, green, handle = ctypes.c_uint(1), *(ctypes.c_void_p() for _ in range(3))
    assert driver.cuDeviceGetDevResource(0, whole, 1) == 0
    assert driver.cuDevSmResourceSplitByCount(part, ref(count), whole, rest, 0, 16) == 0
    assert driver.cuDevResourceGenerateDesc(ref(description), part, 1) == 0
    assert driver.cuGreenCtxCreate(ref(green), description, 0, 1) == 0
    assert driver.cuGreenCtxStreamCreate(ref(handle), green, 1, 0) == 0
    stream = torch.cuda.ExternalStream(handle.value)
    result = gpu_bytes(256 * MIB, 0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        source = gpu_bytes(256 * MIB, 5)
        stall(300)
        result.copy_(source)
        result.record_stream(stream)
        del source
    # Neither may take or unmap the source while the partition's kernel waits to read it.
    others = [gpu_bytes(256 * MIB, 9) for _ in range(4)]
    torch.cuda.empty_cache()
    stream.synchronize()
    return all_equal(result, 5) and all(all_equal(other, 9) for other in others)


@check
def case_30_the_out_of_memory_message_has_pytorchs_figures():
    try:
        gpu_bytes(1 << 40)
    except torch.OutOfMemoryError as error:
        return all(words in str(error) for words in ("GPU 0 has a total capacity", "memory in use"))
    return False


def add_one(pipe):
    faulthandler.dump_traceback_later(20, exit=True)
    tensor = pipe.recv()
    tensor += 1
    torch.cuda.synchronize()
    del tensor
    pipe.send("done")


@check
def a_tensor_of_a_pool_without_splitting_is_sent():
    pool = torch.cuda.MemPool(no_split=True)
    with torch.cuda.use_mem_pool(pool):
        tensor = gpu_bytes(3 * MIB, 1)
    ours, theirs = mp.Pipe()
    child = mp.get_context("spawn").Process(target=add_one, args=(theirs,))
    child.start()
    theirs.close()
    torch.cuda.synchronize()
    ours.send(tensor[MIB:])
    ours.recv()
    child.join()
    return all_equal(tensor[:MIB], 1) and all_equal(tensor[MIB:], 2)


if __name__ == "__main__":
    main()
