"""Fills the card, leaves 3600 MiB in holes, and asks for the MiB given. Writes PyTorch's files."""

import json
import sys

import torch

MIB = 1 << 20


def take(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def fragment_and_ask(request):
    take(7200)
    pieces = [take(400) for _ in range(18)]
    del pieces[::2]
    try:
        take(request)
    except torch.OutOfMemoryError:
        return True
    return False


torch.ones(1, device="cuda")
with torch.profiler.profile():
    pass  # It takes memory of its own when it first starts.
weights = take(torch.cuda.mem_get_info()[0] // MIB - 7400)
torch.cuda.memory._record_memory_history()
with torch.profiler.profile(profile_memory=True, with_stack=True) as profile:
    failed = fragment_and_ask(int(sys.argv[1]))
torch.cuda.memory._dump_snapshot("job.pickle")
profile.export_chrome_trace("job.json")
peak = torch.cuda.memory_stats()["requested_bytes.all.peak"]
print(json.dumps({"failed": failed, "peak_live": peak}))
