"""The adapters against real releases of PyTorch, which `scripts/setup torch` unpacks."""

import dataclasses

import cuda_stand_in
import pytest
from releases import SDK, missing, symbols, unpacked

from snugalloc import InstallError
from snugalloc.adapters import builder, torch_recipes


@pytest.fixture(scope="module", autouse=True)
def _as_on_first_use(tmp_path_factory):
    """With an empty cache, and CUDA's headers from NVIDIA's wheels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SDK / "cuda")
        patch.setenv("SNUGALLOC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", params=["oldest", "newest"])
def release(request):
    return unpacked(request.param)


@pytest.fixture(scope="module")
def cuda_adapter(release):
    torch, about = release
    try:
        recipe = torch_recipes.for_cuda(torch, about["cuda"])
    except InstallError as error:
        missing(str(error))
    return recipe, builder.build(recipe)


@pytest.fixture(scope="module")
def cuda_tests(release, cuda_adapter, tmp_path_factory):
    runtime = cuda_stand_in.runtime_for(release[1]["cuda"])
    if not runtime.exists():
        missing(f"no {runtime}; `make test` builds it")
    return cuda_stand_in.Program(*cuda_adapter, runtime, tmp_path_factory.mktemp("program"))


def check_symbols(recipe, adapter):
    assert f"snug_install_{recipe.name}" in symbols("defined", adapter)
    # Those of the C and C++ runtimes have a version.
    left = symbols("undefined", adapter) - symbols("defined", builder.LIBRARY, *recipe.libraries)
    system = ("cuda", "_ITM_", "__gmon_", "__cxa_")
    assert [name for name in left if "@" not in name and not name.startswith(system)] == []


def test_the_cuda_adapter_needs_only_what_pytorch_has(cuda_adapter):
    check_symbols(*cuda_adapter)


def test_the_adapter_for_backward_stacks_needs_only_what_pytorch_has(release):
    recipe = torch_recipes.for_autograd(release[0])
    check_symbols(recipe, builder.build(recipe))


@pytest.mark.parametrize("case", cuda_stand_in.CASES)
def test_the_cuda_adapter_runs(cuda_tests, case):
    done = cuda_tests.run(case)
    if done.returncode == 0 and "[  SKIPPED ] 1 test" in done.stdout:
        pytest.skip("this release of PyTorch lacks the feature")
    # The adapter cannot throw from a free, so it writes to stderr.
    if done.returncode != 0 or done.stderr or "[  PASSED  ] 1 test." not in done.stdout:
        pytest.fail(f"{done.stdout}{done.stderr}status {done.returncode}", pytrace=False)


# clang-tidy compiles it against 2.11, the oldest release that it supports.
@pytest.mark.parametrize("release", ["newest"], indirect=True)
def test_the_intel_adapter_compiles(release, tmp_path, monkeypatch):
    if not (SDK / "sycl").exists():
        missing("no SYCL; `scripts/setup vendors` installs it")
    monkeypatch.setenv("SYCL_ROOT", str(SDK / "sycl"))
    # These builds have the headers for Intel GPUs, less a generated one, but not the libraries.
    generated = tmp_path / "c10/xpu/impl/xpu_cmake_macros.h"
    generated.parent.mkdir(parents=True)
    generated.touch()
    recipe = torch_recipes.for_xpu(release[0])
    recipe = dataclasses.replace(recipe, libraries=(), includes=(*recipe.includes, tmp_path))
    assert "snug_install_torch_xpu" in symbols("defined", builder.build(recipe))
