"""What the driver hooks see of a process that runs PyTorch."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")

PROFILED = Path(__file__).parent / "programs" / "profiled.py"
WORKLOADS = Path(__file__).parents[3] / "bench" / "workloads"
NEEDS = ("torchvision", "torch_geometric", "transformers", "peft")
# A process for each pair, a large job and a small one. Together they take about 55 GiB.
PAIRS = [
    ("moe_train", "bert_serve_streams"),
    ("gpt2_train", "llama_generate"),
    ("llama_lora", "gnn_train"),
    ("llama_checkpointed", "resnet_multiscale"),
]

FOREIGN_CAPTURE = """
import json
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p
import torch

MIB = 1 << 20
NON_BLOCKING, THREAD_LOCAL, RELAXED = 1, 1, 2
driver, side = CDLL("libcuda.so.1"), torch.cuda.Stream()

def come_and_go(sizes):
    for size in sizes:
        for stream in (torch.cuda.default_stream(), side):
            with torch.cuda.stream(stream):
                torch.empty(size * MIB, dtype=torch.uint8, device="cuda")

def capture_beside(sizes, mode):
    target = torch.zeros(MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    stream, graph, runnable = c_void_p(), c_void_p(), c_void_p()
    assert driver.cuStreamCreate(byref(stream), NON_BLOCKING) == 0
    assert driver.cuStreamBeginCapture_v2(stream, mode) == 0
    assert driver.cuMemsetD8Async(c_uint64(target.data_ptr()), 7, c_size_t(MIB), stream) == 0
    with ThreadPoolExecutor(1) as thread:
        thread.submit(come_and_go, sizes).result()
    if error := driver.cuStreamEndCapture(stream, byref(graph)):
        return f"the capture ended with {error}"
    assert driver.cuGraphInstantiateWithFlags(byref(runnable), graph, c_uint64(0)) == 0
    assert driver.cuGraphLaunch(runnable, stream) == 0
    assert driver.cuStreamSynchronize(stream) == 0
    return sorted(set(target.tolist()))

come_and_go([256, 256])
found = [capture_beside(range(256, 640, 64), THREAD_LOCAL)]
found.append(capture_beside(range(640, 1024, 64), RELAXED))
print(json.dumps(found))
"""


def test_case_34_another_librarys_capture_survives_tensors_that_come_and_go(run_script):
    assert run_script(FOREIGN_CAPTURE) == [[7], [7]]


@pytest.fixture(scope="module")
def runs(run_script):
    def run(pair):
        source = f"import sys; sys.path.append({str(WORKLOADS)!r})\n{PROFILED.read_text()}"
        threads = str(max(1, os.cpu_count() // len(PAIRS)))
        return run_script(source, env={"JOBS": " ".join(pair), "OMP_NUM_THREADS": threads})

    with ThreadPoolExecutor(len(PAIRS)) as threads:
        started = {pair: threads.submit(run, pair) for pair in PAIRS}
    return {job: each for pair, each in started.items() for job in pair}


@pytest.mark.skipif(not all(map(find_spec, NEEDS)), reason=f"needs {NEEDS}")
class TestWholeCard:
    @pytest.mark.parametrize("job", [job for pair in PAIRS for job in pair])
    def test_the_hooks_see_all_the_work_that_the_profiler_sees(self, runs, job):
        found = runs[job].result()[job]
        hooks, profiler = found["hooks"], found["profiler"]
        print(f"{job}: the hooks saw {hooks}, and the profiler {profiler}")
        assert profiler["kernel"] > 0
        for kind, count in profiler.items():
            # A call may queue nothing, as an empty copy does. Many more could hide a missed one.
            assert count <= hooks[kind] <= count * 1.01 + 8, f"{kind}: {found}"
