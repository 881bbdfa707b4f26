"""Which compiled adapter PyTorch gets, with a stand-in for both."""

import shutil
import sys
from pathlib import Path

import pytest

ADAPTER = """
#include <stdio.h>
#include "snugalloc/snugalloc.h"
extern "C" const char* snug_install_torch_cuda() {{
  puts(snug_version());
  return {result};
}}
"""
PRELUDE = """
        import os, pathlib, subprocess, sys, snugalloc
        from snugalloc import _cuda
        from snugalloc.adapters import builder, ready, torch_recipes
        _cuda.has_driver = lambda: True
        recipe = builder.Recipe("torch_cuda", pathlib.Path("adapter").absolute(), "PyTorch")
        torch_recipes.for_cuda = torch_recipes.for_rocm = lambda *_: recipe
        ready.FOLDER = pathlib.Path("ready").absolute()
"""
AMD_GPU = """
        exists = pathlib.Path.exists
        pathlib.Path.exists = lambda path, **how: str(path) == "/dev/kfd" or exists(path, **how)
"""


@pytest.fixture(autouse=True)
def _fakes(box):
    shutil.copytree(Path(__file__).parent / "fakes", box.folder, dirs_exist_ok=True)
    box.write("adapter/a.cpp", ADAPTER.format(result="nullptr"))


@pytest.mark.parametrize(("result", "status"), [("nullptr", 0), ('"too late"', 1)])
def test_it_is_called_once_and_its_message_is_raised(box, result, status):
    box.write("adapter/a.cpp", ADAPTER.format(result=result))
    done = box.run(f"{PRELUDE}        import torch; snugalloc.install()", status=status)
    assert done.stdout == box.execute(box.command, "--version").stdout
    assert ("on snugalloc: too late" in done.stderr) == bool(status)


def test_a_ready_one_needs_no_compiler_and_serves_only_its_own_build(box):
    box.write("torch/lib/libc10.so", "as released")
    box.python(f"""{PRELUDE}
        build = ready.Torch(pathlib.Path("torch"), "2.11.0+cu130", "abc", True)
        ready.FOLDER.mkdir()
        builder.compile_to(recipe, ready.FOLDER / ready.file_name("torch_cuda", build))
    """)
    source = f"{PRELUDE}        import torch"
    done = box.run(source, CXX="absent")
    assert (done.stdout, done.stderr) == (box.execute(box.command, "--version").stdout, "")

    refusal = "no ready adapter for this build"
    assert refusal in box.run(source, CXX="absent", FAKE_VERSION="2.11.0+cu128", status=1).stderr
    box.write("torch/lib/libc10.so", "with a patch")
    assert refusal in box.run(source, CXX="absent", status=1).stderr
    assert "compiling the adapter" in box.run(source).stderr


def test_a_job_on_rocm_is_told_once_that_it_is_untried(box):
    source = f"""{PRELUDE}
{AMD_GPU}
        snugalloc.install()
        import torch
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"], check=True)
    """
    done = box.python(source, FAKE_HIP="6.4")
    assert len(done.stdout.splitlines()) == 2
    assert done.stderr.count("no AMD GPU has run") == 1


@pytest.mark.parametrize(("release", "kept"), [("2.10.0", True), ("2.11.0", False)])
def test_a_pools_allocator_is_kept_where_pytorch_does_not_own_it(box, release, kept):
    source = f"""{PRELUDE}
        import torch, weakref
        allocator = type("Allocator", (), {{}})()
        torch.cuda.MemPool(allocator, use_on_oom=True)
        left = weakref.ref(allocator)
        del allocator
        assert (left() is not None) == {kept}
    """
    box.run(source, FAKE_VERSION=release)


def test_torch_memory_saver_may_be_preloaded_under_its_stand_in(box):
    env = {"LD_PRELOAD": "torch_memory_saver_hook.so", "SNUGALLOC_CONF": "torch_memory_saver:on"}
    assert box.run(f"{PRELUDE}        import torch", **env).stdout


def test_two_hip_runtimes_are_refused(box):
    for name in ("libamdhip64.so.7", "libamdhip64-1f2e.so"):
        box.execute("cc", "-shared", "-o", name, box.write("empty.c"))
    source = f"{PRELUDE}{AMD_GPU}        import torch"
    box.run(source, FAKE_HIP="6.4", LD_PRELOAD="./libamdhip64.so.7")
    both = "./libamdhip64.so.7:./libamdhip64-1f2e.so"
    assert (
        "several HIP runtimes" in box.run(source, FAKE_HIP="6.4", LD_PRELOAD=both, status=1).stderr
    )


def test_the_check_runs_on_the_hip_runtime_that_came_with_pytorch(box):
    runtime = box.write("torch/lib/libamdhip64.so")
    box.execute("cc", "-shared", "-o", runtime, box.write("empty.c"))
    assert (
        f"LD_PRELOAD={runtime}\n" in box.execute(sys.executable, "-m", "snugalloc", "check").stdout
    )
