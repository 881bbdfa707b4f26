"""The adapter for ROCm compiles. PyPI lacks that PyTorch, so its own tool makes its headers."""

import dataclasses
import shutil
import subprocess
import sys

import pytest
from releases import SDK, missing, symbols, unpacked

from snugalloc.adapters import builder, torch_recipes

TRANSLATE = """
import sys
from hipify.hipify_python import hipify
hipify(sys.argv[1], output_directory=sys.argv[1], includes=[sys.argv[1] + "/c10/cuda/*"])
"""


def translate_c10(torch, folder):
    shutil.copytree(torch.folder / "include/c10/cuda", folder / "c10/cuda")
    command = [sys.executable, "-B", "-c", TRANSLATE, folder]
    subprocess.run(command, cwd=torch.folder / "utils", check=True)
    shutil.rmtree(folder / "c10/cuda")


@pytest.mark.parametrize(("name", "rocm"), [("oldest", 6), ("newest", 7)])
def test_it_compiles_and_calls_hip_alone(name, rocm, tmp_path, monkeypatch):
    torch, _ = unpacked(name)
    if not (SDK / f"rocm{rocm}").exists():
        missing(f"no headers of ROCm {rocm}; `scripts/setup vendors` unpacks them")
    monkeypatch.syspath_prepend(SDK / f"rocm{rocm}")
    translate_c10(torch, tmp_path)
    recipe = torch_recipes.for_rocm(torch, f"{rocm}.0")
    recipe = dataclasses.replace(
        recipe, libraries=(), includes=(*recipe.includes, tmp_path), flags=(*recipe.flags, "-O0")
    )
    builder.compile_to(recipe, adapter := tmp_path / "adapter.so")
    assert "snug_install_torch_cuda" in symbols("defined", adapter)
    called = symbols("undefined", adapter)
    assert "hipMemGetAddressRange" in called
    assert [each for each in called if each.startswith("cu")] == []
