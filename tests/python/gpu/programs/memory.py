"""Streams, statistics, limits, history and pinned memory."""

import json
import pickle
import tempfile
from pathlib import Path

import torch
from checks import GIB, MIB, all_equal, check, digest, gpu_bytes, main, on_snugalloc, stall
from torch.cuda import _memory_viz
from torch.utils.data import DataLoader, TensorDataset


@check
def statistics():
    torch.cuda.init()
    tensors = [gpu_bytes(size) for size in (1, 1000, MIB, 20 * MIB, 64 * MIB)]
    del tensors[3]
    stats = torch.cuda.memory_stats()
    kinds = ("allocation", "allocated_bytes", "requested_bytes", "active_bytes")
    figures = {key: value for key, value in stats.items() if key.split(".")[0] in kinds}
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.reset_accumulated_memory_stats()
    row = next(row for row in torch.cuda.memory_summary().splitlines() if "Requested" in row)
    return {
        "keys": sorted(stats),
        "figures": figures,
        "peaks": [peak, torch.cuda.max_memory_allocated(), torch.accelerator.memory_allocated()],
        "total_after_reset": torch.cuda.memory_stats()["allocated_bytes.all.allocated"],
        "reserved_covers": torch.cuda.memory_reserved() >= torch.cuda.memory_allocated() > 0,
        "summary": row.split("|")[2],
    }


@check
def empty_cache():
    gpu_bytes(GIB, 1)
    cached = torch.cuda.memory_reserved()
    torch.cuda.empty_cache()
    return [cached >= GIB, torch.cuda.memory_reserved()]


@check
def record_stream():
    side = torch.cuda.Stream()
    copies = []
    for value in range(1, 9):
        source = gpu_bytes(64 * MIB, value)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            stall(20)
            copies.append(source.clone())
        source.record_stream(side)
        del source
    side.synchronize()
    return [[copy.min().item(), copy.max().item()] for copy in copies]


@check
def use_without_record_stream():
    """Safe on PyTorch's allocator: only its own stream can get a tensor's memory."""
    user, third = torch.cuda.Stream(), torch.cuda.Stream()
    found = []
    for disturb in (lambda: gpu_bytes(256 * MIB, 2), torch.cuda.empty_cache):
        source, copy = gpu_bytes(256 * MIB, 1), gpu_bytes(256 * MIB)
        torch.cuda.synchronize()
        with torch.cuda.stream(user):
            stall()
            copy.copy_(source)
        del source
        for _ in range(3):
            with torch.cuda.stream(third):
                disturb()
            third.synchronize()
        torch.cuda.current_stream().wait_stream(user)
        found.append(all_equal(copy, 1))
    return found


@check
def fraction():
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(0.01)
    try:
        gpu_bytes(int(total * 0.008))
        gpu_bytes(int(total * 0.009))
        gpu_bytes(int(total * 0.011))
        return "not limited"
    except torch.OutOfMemoryError:
        return round(torch.cuda.get_per_process_memory_fraction(), 6)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
        gpu_bytes(int(total * 0.02))


@check
def out_of_memory():
    kept, seen = gpu_bytes(GIB, 3), []
    torch._C._cuda_attach_out_of_memory_observer(lambda *figures: seen.append(figures[1]))
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        gpu_bytes(1024 * GIB)
    except torch.OutOfMemoryError as error:
        message = str(error)
    return {
        "opening": message[:50],
        "named": ("snugalloc: out of memory" in message and "live 1.0" in message)
        == on_snugalloc(),
        "observed": seen,
        "counted": torch.cuda.memory_stats()["num_ooms"] - before,
        "intact": all_equal(kept + 1, 4),
    }


@check
def cudnn_benchmark():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        convolution = torch.nn.Conv2d(16, 32, 3).cuda()
        output = convolution(torch.randn(8, 16, 64, 64, device="cuda"))
        output.square().mean().backward()
    return [digest(output.abs()), digest(convolution.weight.grad.abs())]


@check
def raw_allocations():
    before = torch.cuda.memory_allocated()
    pointer = torch.cuda.caching_allocator_alloc(4096, stream=torch.cuda.Stream())
    during = torch.cuda.memory_allocated()
    torch.cuda.caching_allocator_delete(pointer)
    return [during - before, torch.cuda.memory_allocated() - before]


def unwind(snapshot):
    """Goes back through the trace as the viewer does. It needs each buffer inside a segment."""
    runs = [[s["address"], s["address"] + s["total_size"]] for s in snapshot["segments"]]
    for event in reversed(snapshot["device_traces"][0]):
        if event["action"] in ("snapshot", "oom"):
            continue
        begin, end = event["addr"], event["addr"] + event["size"]
        if event["action"] in ("segment_free", "segment_unmap"):
            joins = event["action"] == "segment_unmap"
            near = [run for run in runs if joins and (run[1] == begin or run[0] == end)]
            runs = [run for run in runs if run not in near]
            runs.append([min([begin] + [r[0] for r in near]), max([end] + [r[1] for r in near])])
            continue
        (around,) = (run for run in runs if run[0] <= begin and end <= run[1])
        if event["action"] in ("segment_alloc", "segment_map"):
            runs.remove(around)
            runs += [run for run in ([around[0], begin], [end, around[1]]) if run[0] < run[1]]
    return sum(end - begin for begin, end in runs)


@check
def history():
    def make_marked():
        return gpu_bytes(200 * MIB + 512)

    reserved = torch.cuda.memory_reserved()
    torch.cuda.memory._record_memory_history(stacks="python")
    tensors = [gpu_bytes(64 * MIB) for _ in range(8)]
    del tensors[::2]
    make_marked()
    marked = make_marked()
    torch.cuda.empty_cache()
    with tempfile.TemporaryDirectory() as folder:
        torch.cuda.memory._dump_snapshot(f"{folder}/snapshot.pickle")
        snapshot = pickle.loads(Path(folder, "snapshot.pickle").read_bytes())
    torch.cuda.memory._record_memory_history(None)
    segments, events = snapshot["segments"], snapshot["device_traces"][0]
    (block,) = (b for s in segments for b in s["blocks"] if b["address"] == marked.data_ptr())
    pages = [_memory_viz.trace_plot(snapshot), _memory_viz.segment_plot(snapshot)]
    texts = [_memory_viz.segsum(snapshot), _memory_viz.trace(snapshot)]
    return {
        "buffers": [
            [e["action"], e["size"]] for e in events if e["action"][:4] in ("allo", "free")
        ],
        "block": [block["state"], block["requested_size"]],
        "stack": [frame["name"] for frame in block["frames"][:3]],
        "reserved": sum(s["total_size"] for s in segments) == torch.cuda.memory_reserved(),
        "tiled": all(sum(b["size"] for b in s["blocks"]) == s["total_size"] for s in segments),
        "unwinds": unwind(snapshot) == reserved,
        "in_time_order": sorted(events, key=lambda event: event["time_us"]) == events,
        "viewer": all(pages) and all(texts),
    }


@check
def profiler():
    activities = [torch.profiler.ProfilerActivity.CPU]
    before = torch.cuda.memory_allocated()
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        first, second = gpu_bytes(4096), gpu_bytes(32 * MIB)
        del first, second
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    memory = [event["args"] for event in events if event["name"] == "[memory]"]
    return [[e["Bytes"], e["Total Allocated"] - before] for e in memory if e["Device Type"] == 1]


@check
def pinned_copies():
    copies = []
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        stall()
        for value in range(1, 7):
            staged = torch.full((8 * MIB,), value, dtype=torch.uint8, pin_memory=True)
            copies.append(staged[MIB:].cuda(non_blocking=True))
            del staged
    stream.synchronize()
    return [all_equal(copy, value) for value, copy in enumerate(copies, 1)]


@check
def pinned_bytes():
    torch._C._host_emptyCache()
    before = torch.cuda.host_memory_stats()["allocated_bytes.current"]
    tensor = torch.empty(129 * MIB, dtype=torch.uint8, pin_memory=True)
    taken = torch.cuda.host_memory_stats()["allocated_bytes.current"] - before
    return {"pinned": tensor.is_pinned(), "taken": taken}


@check
def data_loader():
    data = torch.arange(64 * 4096.0).reshape(64, 4096)
    sums = []
    # The workers are forked. In the second round they read pinned memory of their parent.
    for source in (data, data.pin_memory()):
        for (batch,) in DataLoader(TensorDataset(source), 8, num_workers=2, pin_memory=True):
            sums.append([batch.is_pinned(), digest(batch.cuda(non_blocking=True))])
    return sums


main()
