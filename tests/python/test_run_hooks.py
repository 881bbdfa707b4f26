"""How `snugalloc run` preloads the driver hooks, and the variables that it sets for others."""

import shutil
import subprocess
import sys

import pytest

HOOKS = "libsnugalloc_hooks.so"
JAX = {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
TF = {"TF_GPU_ALLOCATOR": "cuda_malloc_async"}


def environment(box, *words, **env):
    lines = box.execute(box.command, "run", *words, "env", "-0", **env).stdout
    return dict(line.split("=", 1) for line in lines.split("\0") if line)


def steered(box, *words, **env):
    found = environment(box, *words, **env)
    return {name: value for name, value in found.items() if name.startswith(("XLA_", "TF_"))}


@pytest.fixture(scope="session")
def driver_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def nvidia(box, driver_folder):
    """A machine with NVIDIA's driver, of which `run` only asks whether it is there."""
    box.env = {k: v for k, v in box.env.items() if not k.startswith(("XLA_", "TF_"))}
    box.env |= {"LD_LIBRARY_PATH": str(driver_folder), "SNUGALLOC_CONF": ""}
    return box


def test_the_hooks_come_once_and_after_the_users_preloads(box, package):
    env = environment(box, box.command, "run", LD_PRELOAD="libm.so.6 libdl.so.2")
    assert env["LD_PRELOAD"] == f"libm.so.6:libdl.so.2:{package / 'lib' / HOOKS}"
    assert "SNUGALLOC_HOOKS" not in env
    assert environment(box, "--all")["SNUGALLOC_HOOKS"] == "all"


@pytest.mark.parametrize(
    ("given", "passed_on"),
    [
        ("", "spill:auto"),
        ("backend:cuda,spill:off", "backend:cuda,spill:off,spill:auto"),
        ("spill:8GiB", "spill:8GiB"),
    ],
)
def test_spill_implies_all_and_is_auto_unless_a_size_is_set(box, given, passed_on):
    env = environment(box, "--spill", SNUGALLOC_CONF=given)
    assert (env["SNUGALLOC_CONF"], env["SNUGALLOC_HOOKS"]) == (passed_on, "all")


def test_no_preload_takes_out_an_outer_runs_hooks_too(box):
    inner = (box.command, "run", "--no-preload")
    assert environment(box, *inner, LD_PRELOAD="libm.so.6")["LD_PRELOAD"] == "libm.so.6"
    assert "LD_PRELOAD" not in environment(box, *inner, LD_PRELOAD="")


@pytest.mark.parametrize("name", ["plain", "with space"])
def test_it_needs_no_python_package(box, package, name):
    for folder in ("bin", "lib"):
        shutil.copytree(package / folder, box.folder / name / folder)
    run = (box.folder / name / "bin" / "snugalloc", "run", "--")
    done = box.execute(*run, "cat", "/proc/self/maps")
    assert (f"{name}/lib/{HOOKS}" in done.stdout, done.stderr) == (True, "")
    assert "keep their own caches" in box.execute(*run, sys.executable, "-c", "").stderr


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({}, JAX | TF),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, JAX | TF),
        ({"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}, JAX | TF),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, TF),
        ({"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}, TF),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"}, TF),
        ({"XLA_CLIENT_MEM_FRACTION": ".5"}, TF),
        ({"TF_GPU_ALLOCATOR": "memory_guard"}, JAX),
        ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, JAX),
    ],
)
def test_jax_and_tensorflow_use_the_heap_unless_the_user_has_chosen(nvidia, given, added):
    assert steered(nvidia, **given) == given | added


def test_they_are_left_alone_where_the_hooks_would_not_serve_them(nvidia):
    assert steered(nvidia, "--no-preload") == {}
    assert steered(nvidia, SNUGALLOC_CONF="backend:hip") == {}


def test_a_compiled_program_keeps_its_mpi_settings_but_not_nccls(nvidia):
    done = nvidia.execute(nvidia.command, "run", "env", NCCL_GRAPH_REGISTER="1", UCX_TLS="all")
    assert {"NCCL_GRAPH_REGISTER=0", "UCX_TLS=all"} <= set(done.stdout.splitlines())
    assert "NCCL_GRAPH_REGISTER='1' is not safe" in done.stderr
    assert "NCCL_GRAPH_REGISTER" not in environment(nvidia, SNUGALLOC_CONF="strategy:segments")


def test_a_program_with_its_own_sanitizer_options_starts(box):
    source = """
        const char* __asan_default_options(void) { return "detect_leaks=0"; }
        int main(void) { return 7; }
    """
    box.execute("cc", "-fsanitize=address", box.write("own.c", source), "-o", "own")
    box.execute(box.command, "run", "./own", status=7)
