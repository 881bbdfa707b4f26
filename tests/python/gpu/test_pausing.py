"""The stand-in for torch_memory_saver, under PyTorch."""

import os
import re
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="no PyTorch")

PROGRAM = Path(__file__).parent / "programs" / "pausing.py"
OPT_IN = "import snugalloc; snugalloc.install('torch_memory_saver:on')\n"
TRAINING = """
import json, torch

def train(between_steps):
    torch.manual_seed(0)
    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(4)]).cuda()
    optimizer, losses = torch.optim.Adam(model.parameters()), []
    for _ in range(3):
        loss = model(torch.randn(8, 4096, device="cuda")).square().mean()
        loss.backward()
        between_steps(model)
        optimizer.step()
        losses.append(loss.item())
    return losses

def pause(model):
    from torch_memory_saver import torch_memory_saver as saver

    gradient = model[0].weight.grad.cpu()
    saver.pause()
    assert torch.equal(saver.get_cpu_backup(model[0].weight.grad), gradient)
    awake.append(torch.cuda.memory_allocated())
    with saver.disable():
        square = torch.ones(256, 256, device="cuda")
        assert (square @ square).min().item() == 256
    saver.resume()

awake = []
print(json.dumps({"paused": train(pause), "plain": train(lambda _: None), "awake": awake}))
"""


@pytest.fixture(scope="module")
def results(run_script):
    return run_script(
        f"{OPT_IN}import runpy, sys; sys.path.insert(0, {str(PROGRAM.parent)!r})\n"
        f"runpy.run_path({str(PROGRAM)!r}, run_name='__main__')"
    )


@pytest.mark.parametrize("name", re.findall(r"@check\ndef (\w+)", PROGRAM.read_text()))
def test_check(results, name):
    assert results[name] is None, results[name]["error"]


@pytest.fixture
def pausing_everything(package):
    """The environment that puts a whole process into one region with a backup."""
    library = package / "_sleep" / "torch_memory_saver_hook_mode_preload.abi3.so"
    return {
        "TMS_INIT_ENABLE": "1",
        "TMS_INIT_ENABLE_CPU_BACKUP": "1",
        "LD_PRELOAD": os.environ.get("SNUG_SAVER_PRELOAD", str(library)),
    }


def test_a_whole_trainer_pauses_with_what_its_backward_pass_made(run_script, pausing_everything):
    found = run_script(OPT_IN + TRAINING, env=pausing_everything)
    assert found["paused"] == found["plain"]
    assert max(found["awake"]) < 128 << 20  # cuBLAS's workspaces. The gradients have 256 MiB.


def test_under_debug_no_freed_tensor_comes_back(run_script, pausing_everything):
    source = """
        import json, torch
        from torch_memory_saver import torch_memory_saver as saver

        kept, before, during = (torch.full([16 << 20], 7.0, device="cuda") for _ in range(3))
        del before
        saver.pause()
        del during
        saver.resume()
        print(json.dumps([torch.cuda.memory_reserved() >> 20, kept.cpu().eq(7).all().item()]))
    """
    env = pausing_everything | {"SNUGALLOC_CONF": "debug:on"}
    assert run_script(OPT_IN + textwrap.dedent(source), env=env) == [64, True]


def test_torch_memory_savers_own_tests(run_script):
    folder = os.environ.get("SNUG_SAVER_TESTS")
    if not folder:
        pytest.skip("SNUG_SAVER_TESTS does not name the folder 'test' of torch_memory_saver")
    files = [f"{folder}/test_examples.py", f"{folder}/test_configure_subprocess.py"]
    source = f"""
        import subprocess, sys
        print(subprocess.run([sys.executable, "-m", "pytest", *{files}], stdout=2).returncode)
    """
    assert run_script(OPT_IN + textwrap.dedent(source), timeout=900) == 0
