"""One command finds the line of a planted leak, under each framework."""

import sys
from importlib.util import find_spec

import pytest

# The leak is in line 6.
LOOP = """\
import {setup}
kept = []
for step in range(40):
    batch = {make}
    loss = (batch * 2).sum()
    kept.append(batch + 1)
    float(loss)
"""

JOBS = {
    "torch": ("torch", "torch.ones(1 << 20, device='cuda')"),
    "cupy": ("cupy", "cupy.ones(1 << 20)"),
    "jax": ("jax.numpy as jnp", "jnp.ones(1 << 20)"),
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
    setup, make = JOBS[framework]
    said = report_on(own_box, LOOP.format(setup=setup, make=make))
    assert "leak.py:6 in <module>" in said.partition("growing, by")[2].splitlines()[1], said


@pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")
def test_a_gradient_is_named_by_its_forward_line(own_box):
    said = report_on(own_box, BACKWARD)
    assert "leak.py:4 in <module>" in said
    assert "backward: MmBackward0" in (own_box.folder / "a.html").read_text()
