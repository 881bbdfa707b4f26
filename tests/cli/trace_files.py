"""Makes files in each format that the command reads. With a folder, writes the fuzzers' seeds."""

import base64
import gzip
import json
import pickle
import sys
from pathlib import Path

MIB = 1 << 20
BASE = 0x7F00_0000_0000


def frames(*names):
    """Innermost first, as in a snapshot."""
    return [{"filename": "train.py", "line": 10 + i, "name": name} for i, name in enumerate(names)]


def event(action, offset, size, **more):
    return {"action": action, "addr": BASE + offset, "size": size, "stream": 0, "frames": []} | more


def oom(size, device_free):
    return {"action": "oom", "size": size, "stream": 0, "device_free": device_free, "frames": []}


def block(offset, size, state="active_allocated"):
    rounded = -(-size // 512) * 512
    return {"address": BASE + offset, "size": rounded, "requested_size": size, "state": state}


def segment(offset, size, *blocks, **more):
    where = {"device": 0, "address": BASE + offset, "total_size": size, "stream": 0}
    return where | {"segment_pool_id": (0, 0), "blocks": list(blocks)} | more


def snapshot(*devices, segments=(), **more):
    return {"segments": list(segments), "device_traces": [list(each) for each in devices]} | more


def late_snapshot():
    """Begins with 7 MiB + 100 bytes live in 20 MiB. Its peak is 34 MiB + 100 bytes."""
    events = [
        event("free_completed", 19 * MIB, 512, time_us=1),
        event("segment_alloc", 64 * MIB, 30 * MIB, time_us=2),
        event("alloc", 64 * MIB, 20 * MIB, time_us=3, frames=frames("fé\\n\U0001f600", "main")),
        event("free_requested", 0, 3 * MIB, time_us=4.5),
        event("free_completed", 0, 3 * MIB, time_us=5000),
        event("alloc", 84 * MIB, 10 * MIB, time_us=6000, stream=2**63 + 5),
        event("free_requested", 84 * MIB, 10 * MIB, time_us=7000, stream=2**63 + 5),
        event("snapshot", 0, 0, time_us=8000),
    ]
    old = [
        block(0, 3 * MIB, "inactive"),
        block(3 * MIB, 4 * MIB) | {"frames": frames("load")},
        block(7 * MIB, 100),
        block(8 * MIB, MIB, "active_pending_free"),
    ]
    new = [block(64 * MIB, 20 * MIB), block(84 * MIB, 10 * MIB, "active_awaiting_free")]
    step = {"stage": "END", "name": "Optimizer.step#SGD.step", "device": 0, "time_us": 5500}
    return snapshot(
        events,
        segments=[segment(0, 20 * MIB, *old), segment(64 * MIB, 30 * MIB, *new)],
        external_annotations=[step],
        allocator_settings={"max_split_size": -1, "threshold": 0.5, "on": True, "none": None},
    )


def viewer_page(content):
    """Laid out as the pages of torch.cuda._memory_viz are, with the pickle padded."""
    padded = pickle.dumps(content) + bytes(3)
    files = json.dumps([{"name": "snapshot.pickle", "base64": base64.b64encode(padded).decode()}])
    return f'\n<!DOCTYPE html>\n<html>\n<script type="module">\nconst local_files = {files}\n'


def fragmented_snapshot(request, device_free):
    """Holds 400 MiB with every other 10 MiB live, and then fails a request."""
    events = [event("segment_alloc", i * 20 * MIB, 20 * MIB) for i in range(20)]
    events += [event("alloc", i * 10 * MIB, 10 * MIB) for i in range(40)]
    events += [event("free_requested", i * 20 * MIB, 10 * MIB) for i in range(20)]
    segments = [segment(i * 20 * MIB, 20 * MIB) for i in range(20)]
    return snapshot([*events, oom(request, device_free)], segments=segments)


def memory(ts, offset, size, total, device=0, kind=1, name="[memory]"):
    args = {"Total Reserved": 64 * MIB, "Total Allocated": total, "Bytes": size}
    args |= {"Addr": BASE + offset, "Device Id": device, "Device Type": kind}
    return {"ph": "i", "name": name, "pid": 1, "tid": 7, "ts": ts, "args": args}


def call(ts, dur, name, category="python_function"):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 7, "ts": ts, "dur": dur}


def late_profile():
    """Begins with 10 MiB live, of which it frees 4. Its peak is 14 MiB. It is not sorted."""
    events = [
        memory(30.5, 16 * MIB, 6 * MIB, 14 * MIB),
        memory(10, 8 * MIB, 2 * MIB, 12 * MIB),
        call(5, 40, "train.py(3): step"),
        call(8, 4, "aten::empty", "cpu_op"),
        call(0, 35, "ProfilerStep#1", "user_annotation"),
        memory(40, 8 * MIB, -2 * MIB, 12 * MIB),
        memory(20, 0, -4 * MIB, 8 * MIB),
        *(memory(i, 64 * i, 8, 8 * (i + 1), device=-1, kind=0) for i in range(5)),
        {"ph": "M", "name": "thread_name", "tid": "main", "args": {"name": "[memory]"}},
    ]
    return {"deviceProperties": [{"id": 0, "totalGlobalMem": 80 * MIB}], "traceEvents": events}


# Each has 3 allocations and a peak of 5 MiB.
CSV_TRACE = f"""action,id,size,stream
alloc,1,{2 * MIB},0
alloc,2,{3 * MIB},7
step,,,
free,1,{2 * MIB},0
alloc,1,{MIB},0
"""
RMM_LOG = f"""Thread,Time,Action,Pointer,Size,Stream
81,23:59:59.999000,allocate,0x7f0000000000,{2 * MIB},(nil)
81,23:59:59.999500,allocate,(nil),0,0x0
82,00:00:00.001000,free,0x7f1000000000,{3 * MIB},0x2
81,00:00:00.002000,free,(nil),0,0x0
81,00:00:00.003000,allocate,0x7f2000000000,{MIB},0x55d0c0ffee00
81,00:00:00.004000,allocate failure,(nil),{1 << 40},0x0
"""
BUFFER_LIST = f"""id,lower,upper,size
c,4,9,{3 * MIB}
a,-2,4,{3 * MIB}
b,0,9,{2 * MIB}
"""


def write_seeds(folder):
    snapshots = [late_snapshot(), fragmented_snapshot(100 * MIB, MIB)]
    pooled = [event("alloc", 0, MIB, pool_id=(1, 0)), event("alloc", MIB, MIB)]
    snapshots.append(snapshot([], pooled, segments=[segment(0, MIB, segment_pool_id=(0, 2))]))
    failing = [memory(1, 0, MIB, MIB), memory(2, 0, 90 * MIB, MIB, name="[OutOfMemory]")]
    seeds = {
        "snapshot": [pickle.dumps(each, protocol) for each in snapshots for protocol in range(6)],
        "profile": [json.dumps(each).encode() for each in (late_profile(), failing)],
        "csv_trace": [CSV_TRACE.encode()],
        "rmm_log": [RMM_LOG.encode()],
        "buffer_list": [BUFFER_LIST.encode()],
        "recording": [f.read_bytes() for f in Path(__file__).parent.glob("../trace/fixtures/*")],
    }
    whole = [each[-1] for each in seeds.values() if each]
    whole.append(viewer_page(late_snapshot()).encode())
    seeds["any"] = whole + [gzip.compress(each) for each in whole]
    for reader, files in seeds.items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(files):
            (folder / reader / f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
