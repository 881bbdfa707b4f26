"""Programs that exceed a hard limit, with spilling. The CUDA cases are in tests/gpu/spilling."""

import json
import os
import secrets
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SNUG_BUILD", Path(__file__).parents[3] / "build"))
CASES = BUILD.resolve() / "bin" / "snug_spilling_cases"
PROGRAMS = Path(__file__).parent / "programs"
MIB = 1 << 20
LIMIT = 1024 * MIB
HOST_LIMIT = 512 * MIB

HOOKED = ["stress", "waiting_kernel", "host_limit", "room_after_frees", "room_after_a_higher_limit"]
WITHOUT_HOOKS = ["overflow", "make_resident", "stay_on_device", "spill_first"]

TOO_MUCH = """
import json, torch
try:
    kept = [torch.empty(64 << 20, dtype=torch.uint8, device="cuda") for _ in range(24)]
except torch.OutOfMemoryError as error:
    print(json.dumps(str(error)))
"""


def needs(library):
    return pytest.mark.skipif(not find_spec(library), reason=f"no {library}")


def execute(command, **settings):
    """Returns its output and its errors, once it has succeeded."""
    # The suite itself may be running under the hooks.
    unset = ("SNUGALLOC_CONF", "SNUGALLOC_HOOKS", "LD_PRELOAD", "PYTORCH_", "XLA_PYTHON_CLIENT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    env["SNUGALLOC_NEIGHBOURHOOD"] = secrets.token_hex(6)
    seconds = float(env.get("CHECKS_PATIENCE", 150)) + float(env.get("SNUG_STRESS_SECONDS", 5))
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=env | settings, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as process:
        try:
            out, err = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            out, err = process.communicate()
    print(*command, f"\n{out}{err}")
    assert process.returncode == 0, f"{out}{err}"
    return out, err


def with_spilling(package, command, conf=f"hard_limit:{LIMIT}", **settings):
    run = [package / "bin" / "snugalloc", "run", "--spill", "--"]
    return execute([*run, *command], SNUGALLOC_CONF=conf, **settings)


def notices(err):
    lines = err.splitlines()
    return [line for line in lines if line.startswith("snugalloc: ") and "spilling" in line]


@pytest.fixture(scope="module")
def libraries(package):
    """The program must load the copy of the library that lies beside the hooks."""
    folders = filter(None, [str(package / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)}


@pytest.mark.skipif(not CASES.exists(), reason="needs a build with CUDA's toolkit")
class TestCuda:
    def test_every_case_is_run(self, libraries):
        assert sorted(execute([CASES], **libraries)[0].split()) == sorted(HOOKED + WITHOUT_HOOKS)

    @pytest.mark.parametrize("case", [case for case in HOOKED if case != "host_limit"])
    def test_under_the_hooks(self, package, libraries, case):
        _, err = with_spilling(package, [CASES, case], **libraries)
        assert len(notices(err)) == 1

    def test_the_host_limit_gives_an_ordinary_error(self, package, libraries):
        conf = f"hard_limit:{LIMIT},spill:{HOST_LIMIT}"
        out, _ = with_spilling(package, [CASES, "host_limit"], conf, **libraries)
        figures = dict(line.split("=", 1) for line in out.splitlines())
        assert HOST_LIMIT / 2 < int(figures["spilled_peak"]) <= HOST_LIMIT
        assert int(figures["held_peak"]) <= LIMIT

    @pytest.mark.parametrize("case", WITHOUT_HOOKS)
    def test_without_the_hooks(self, libraries, case):
        execute([CASES, case], **libraries)


def side_by_side(package, program, *arguments):
    """What a Python program finds without snugalloc, and with spilling."""
    command = [sys.executable, PROGRAMS / program, *arguments]
    with ThreadPoolExecutor(2) as threads:
        native = threads.submit(
            execute, [*command, "native"], XLA_PYTHON_CLIENT_PREALLOCATE="false"
        )
        ours = threads.submit(with_spilling, package, [*command, "snugalloc"])
    assert len(notices(ours.result()[1])) == 1
    return [json.loads(each.result()[0].splitlines()[-1]) for each in (native, ours)]


def assert_the_same_with_spilling(native, ours):
    assert "error" not in native, native["error"]
    assert "error" not in ours, ours["error"]
    assert ours["result"] == native["result"]
    assert ours["spilled"] >= 256 * MIB
    assert ours["held"] <= LIMIT
    assert ours["moves"] > 0


@needs("torch")
class TestTorch:
    @pytest.fixture(scope="class")
    @classmethod
    def found(cls, package):
        return side_by_side(package, "spilling_torch.py")

    @pytest.mark.parametrize("check", ["training", "graph", "sending"])
    def test_natives_results(self, found, check):
        assert_the_same_with_spilling(*(each[check] for each in found))

    def test_pages_moved_between_the_graphs_replays(self, found):
        graph = found[1]["graph"]
        assert graph["moves"] > graph["moves_at_capture"]

    def test_the_error_offers_spilling_when_it_is_off(self, run_script):
        assert "--spill" in run_script(TOO_MUCH, env={"SNUGALLOC_CONF": f"hard_limit:{LIMIT}"})


@pytest.mark.parametrize("name", [pytest.param(n, marks=needs(n)) for n in ("cupy", "jax")])
def test_arrays_get_natives_results(package, name):
    assert_the_same_with_spilling(*side_by_side(package, "spilling_arrays.py", name))
