"""The portable wheel installs and works with no compiler, and has its ready adapters."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SNUG_BUILD", ROOT / "build")).absolute()
TORCHES = [ROOT / f".sdk/torch-{name}/torch" for name in ("oldest", "newest")]
FIND_ADAPTERS = """
import pathlib, runpy, sys
from snugalloc.adapters import ready
about = runpy.run_path(sys.argv[1] + "/version.py")
build = ready.Torch(pathlib.Path(sys.argv[1]), about["__version__"], about["git_version"], True)
print(ready.find("torch_cuda", build), ready.find("torch_autograd", build), sep="\\n")
"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def symbols(which, *files):
    return set(output_of("nm", "-D", "--format=just-symbols", f"--{which}-only", *files).split())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """SNUG_WHEEL names one that is built already."""
    if given := os.environ.get("SNUG_WHEEL"):
        return Path(given).absolute()
    if not shutil.which("micromamba") or not all(each.exists() for each in TORCHES):
        lack = pytest.fail if "wheel" in os.environ.get("SNUG_TEST_NEEDS", "") else pytest.skip
        lack("it needs micromamba, and `scripts/setup torch wheel`")
    folder = tmp_path_factory.mktemp("wheel")
    options = ("--for-tests", "--output", folder, "--torch", *TORCHES)
    output_of(sys.executable, "-B", "-m", "scripts.wheel", *options, cwd=ROOT)
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    output_of(*pip, "install", "--no-index", wheel, env={"PATH": str(folder / "bin")})
    return folder


@pytest.fixture(scope="module")
def package(prefix):
    return next(prefix.glob("lib/python*/site-packages/snugalloc"))


@pytest.fixture
def execute(prefix):
    """With only the environment's own programs on the path."""
    return lambda *command, **env: output_of(
        *command, cwd=prefix, env={"PATH": str(prefix / "bin")} | env
    )


def test_it_is_for_old_systems_and_brings_no_library_of_theirs(wheel):
    assert wheel.name.endswith("-abi3-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if ".libs/" in name] == []


def test_no_binary_searches_a_folder_of_the_machine_that_built_it(package):
    sections = output_of("readelf", "-d", package / "bin/snugalloc", *package.rglob("*.so*"))
    folders = ":".join(re.findall(r"Library r\w*path: \[(.*)\]", sections)).split(":")
    assert {folder.partition("/")[0] for folder in folders} == {"$ORIGIN"}


def test_the_command_and_the_package_work(execute):
    trace = ROOT / "bench/traces/gnn_train.csv.gz"
    replayed = json.loads(execute("snugalloc", "replay", trace, "--backend", "sim", "--json"))
    assert replayed["allocations"] == 27650
    source = """if True:
        import snugalloc
        kept = snugalloc.Buffer(4 << 20)
        try:
            snugalloc.Buffer(6 << 20)
        except snugalloc.OutOfMemoryError as error:
            print(error)
    """
    command = ("snugalloc", "run", "--stacks", "--", "python", "-c", source)
    said = execute(*command, SNUGALLOC_CONF="backend:host,hard_limit:8MiB")
    assert "<string>:3 in <module>, 4.00 MiB" in said


def test_its_check_passes_on_the_stand_in_for_cuda(execute):
    found = execute(
        "snugalloc", "check", "--device", "0", LD_LIBRARY_PATH=BUILD / "driver_stand_in"
    )
    assert re.search(r"yes +spilling\n", found)


@pytest.mark.parametrize("torch", TORCHES, ids=["oldest", "newest"])
def test_the_ready_adapters_need_only_what_their_pytorch_has(execute, package, torch):
    adapters = execute("python", "-c", FIND_ADAPTERS, torch).splitlines()
    assert {"snug_install_torch_cuda", "snug_install_torch_autograd"} <= symbols(
        "defined", *adapters
    )
    offered = symbols("defined", package / "lib/libsnugalloc.so.0", *torch.glob("lib/*.so"))
    left = symbols("undefined", *adapters) - offered
    system = ("cuda", "_ITM_", "__gmon_", "__cxa_")
    assert [name for name in left if "@" not in name and not name.startswith(system)] == []


@pytest.mark.parametrize(
    ("major", "words"),
    [(6, "HIP 6.. found no AMD GPU"), (7, "HIP 7.. found no AMD GPU"), (9, "no hip .* ROCm 9")],
)
def test_the_hip_module_is_that_of_the_installed_rocm(execute, package, tmp_path, major, words):
    """The runtime here has no GPU, and no call of it succeeds but one."""
    names = symbols("undefined", *package.glob("lib/snugalloc/hip-*.so"))
    names = {name for name in names if name.startswith("hip")} - {"hipRuntimeGetVersion"}
    source = f"int hipRuntimeGetVersion(int* v) {{ *v = {major} * 10000000; return 0; }}"
    source += "".join(f"int {name}() {{ return 100; }}" for name in names)
    (tmp_path / "lib").mkdir()
    output_of(
        "cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "lib/libamdhip64.so", input=source
    )
    assert re.search(f"hip +.*{words}", execute("snugalloc", "info", ROCM_PATH=tmp_path))
