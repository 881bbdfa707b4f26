"""One command finds the line of a planted leak, under each framework."""

import re
import sys
from importlib.util import find_spec

import pytest

# The leak is in line 6. It holds less than the weights, so only its growth gives it away.
LOOP = """\
import {setup}
weights, kept = {ones}(1 << 24{where}), []
for step in range(40):
    batch = {ones}(1 << 20{where})
    loss = (batch * 2).sum()
    kept.append({ones}(1 << 16{where}) + loss)
    float(loss)
"""

JOBS = {
    "torch": {"setup": "torch", "ones": "torch.ones", "where": ", device='cuda'"},
    "cupy": {"setup": "cupy", "ones": "cupy.ones", "where": ""},
    "jax": {"setup": "jax.numpy", "ones": "jax.numpy.ones", "where": ""},
}

BACKWARD = """\
import torch
weight = torch.ones(4096, 4096, device="cuda", requires_grad=True)
rows = torch.ones(8, 4096, device="cuda")
product = rows @ weight
product.sum().backward()
"""


def report_on(box, source):
    script = box.write("leak.py", source)
    box.execute(box.command, "run", "--stacks", "--record", "a.snug", "--", sys.executable, script)
    return box.execute(box.command, "report", "a.snug", "-o", "a.html").stdout


@pytest.mark.parametrize("framework", JOBS)
def test_a_leak_is_named_by_its_line(own_box, framework):
    if not find_spec(framework):
        pytest.skip(f"no {framework}")
    said = report_on(own_box, LOOP.format(**JOBS[framework]))
    assert re.search(r"at the peak:\n.*leak.py:2 in <module>", said), said
    assert re.search(r"growing, by .*\n.*leak.py:6 in <module>", said), said


@pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")
def test_a_gradient_is_named_by_its_forward_line(own_box):
    said = report_on(own_box, BACKWARD)
    assert "leak.py:4 in <module>" in said
    assert "backward: MmBackward0" in (own_box.folder / "a.html").read_text()
