"""Real releases of PyTorch, as far as `scripts/setup torch` unpacks them."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

from snugalloc.adapters import ready

SDK = Path(__file__).parents[2] / ".sdk"


def missing(reason):
    (pytest.fail if "torch" in os.environ.get("SNUG_TEST_NEEDS", "") else pytest.skip)(reason)


def unpacked(name):
    """The build, and what its version.py says."""
    folder = SDK / f"torch-{name}" / "torch"
    if not (folder / "version.py").exists():
        missing(f"no PyTorch in {folder}; `scripts/setup torch` unpacks it")
    about = runpy.run_path(str(folder / "version.py"))
    return ready.Torch(folder, about["__version__"], about["git_version"], True), about


def symbols(which, *files):
    command = ["nm", "-D", "--format=just-symbols", f"--{which}-only", *files]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
