"""Programs that work on PyTorch's and CuPy's own allocators."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")

PARITY = Path(__file__).parent / "programs" / "parity.py"
CHECKS = re.findall(r"^@check\ndef (\w+)", PARITY.read_text(), re.M)


@pytest.fixture(scope="module", params=["snugalloc", "native"])
def results(request, run_script):
    source = f"import os, sys; os.execv(sys.executable, [sys.executable, {str(PARITY)!r}])"
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:native,max_split_size_mb:512"}
    found = run_script(source, on=request.param, env=env)
    assert found["backend"] == request.param
    return found


@pytest.mark.parametrize("check", CHECKS)
def test_it_holds_on_both(results, check):
    assert results[check] is True


def test_case_27_another_backend_is_replaced_too(run_script):
    source = """
        import json, torch
        total = torch.ones(8, device="cuda").sum().item()
        print(json.dumps([torch.cuda.get_allocator_backend(), total]))
    """
    env = {"PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync"}
    assert run_script(source, env=env) == ["snugalloc", 8]


def test_case_31_products_go_on_while_the_pool_of_the_first_sleeps(run_script):
    source = """
        import json, snugalloc, torch
        def product():
            x = torch.ones(64, 4096, device="cuda", dtype=torch.bfloat16)
            return (x @ x.T).float() + torch.nn.functional.linear(x, x, x[0, :64]).float()
        def captured():
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                output = product()
            return graph, output
        with snugalloc.pool("model"):
            first = product()
            inside = captured()
        live = snugalloc.pool_info("model").live_bytes
        graph, output = captured()
        snugalloc.sleep("model")
        graph.replay()
        sums = [product().sum().item(), output.sum().item()]
        snugalloc.wake("model")
        print(json.dumps([live, sums == [first.sum().item()] * 2]))
    """
    live, same = run_script(source)
    assert same
    assert live < 1 << 20


def test_case_31_a_fault_names_the_sleeping_pool(own_box):
    source = """
        import snugalloc, torch
        with snugalloc.pool("model"):
            weights = torch.ones(1 << 20, device="cuda")
        snugalloc.sleep("model")
        weights.sum().item()
    """
    assert own_box.run(source, status=1).stderr.count("while 'model' slept") == 1


@pytest.mark.skipif(not find_spec("cupy"), reason="no CuPy")
def test_case_29_cupys_default_pool_works_as_its_own_does(run_script):
    source = """
        import cupy, json
        pool = cupy.get_default_memory_pool()
        array = cupy.empty(200 << 20, "uint8")
        facts = [pool.get_limit(), pool.used_bytes(), isinstance(pool, cupy.cuda.MemoryPool)]
        try:
            cupy.empty(200 << 20, "uint8")
        except cupy.cuda.memory.OutOfMemoryError:
            facts.append("refused")
        del array
        pool.free_all_blocks()
        print(json.dumps([*facts, pool.total_bytes(), pool.free_bytes()]))
    """
    env = {"CUPY_GPU_MEMORY_LIMIT": str(300 << 20)}
    wanted = [300 << 20, 200 << 20, True, "refused", 0, 0]
    assert run_script(source, env=env) == run_script(source, on="native", env=env) == wanted
