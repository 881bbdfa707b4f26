"""`snugalloc check` on the real driver, with whichever frameworks are installed."""

import importlib.util
import json
import os
import sys
from pathlib import Path

FRAMEWORKS = {"torch": "PyTorch", "cupy": "CuPy"}


def test_every_check_passes_by_kernels(own_box):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    found = json.loads(own_box.execute(own_box.command, "check", "--json", PATH=path).stdout)
    assert found["backend"] == "cuda"
    assert {device["verified_by"] for device in found["devices"]} == {"kernels"}
    passed = {check["name"] for check in found["checks"] if check["outcome"] == "passed"}
    assert passed >= {"segments", "paged", "stream order, paged", "aliasing", "spilling", "sharing"}
    for module, name in FRAMEWORKS.items():
        assert (f"{name} adapter" in passed) == (importlib.util.find_spec(module) is not None)
