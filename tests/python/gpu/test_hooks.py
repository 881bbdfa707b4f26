"""A plain CUDA program finds the same with the driver hooks as with the driver alone.

Its cases are in tests/gpu/hooks, where facts.hpp says what their lines mean.
"""

import os
import re
import secrets
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SNUG_BUILD", Path(__file__).parents[3] / "build"))
PROGRAM = BUILD.resolve() / "bin" / "snug_hooks_cases"

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="needs a build with CUDA's toolkit")

LEVELS = {"native": None, "run": [], "all": ["--all"]}
HOOKED = ["run", "all"]

# Each case with the kinds of allocation that it makes. Only `--all` serves plain ones.
ORDERED, PLAIN = {"ordered"}, {"plain"}
BOTH = ORDERED | PLAIN
SIDE_BY_SIDE = {
    "device_reset": BOTH,
    "forks": BOTH,
    "ipc": PLAIN,
    "frees_at_exit": BOTH,
    "across_streams": BOTH,
    "across_threads": ORDERED,
    "per_thread_streams": ORDERED,
    "destroyed_streams": ORDERED,
    "frees": BOTH,
    "plain_errors": PLAIN,
    "ordered_errors": ORDERED,
    "pointer_attributes": BOTH,
    "alignment_and_pitch": BOTH,
    "default_pool_attributes": BOTH,
    "own_pool": ORDERED,
    "allocation_nodes": BOTH,
    "free_in_capture": ORDERED,
    "beside_a_capture": BOTH,
}
WHOLE_CARD = {"memory_info": BOTH, "making_way": BOTH}


@dataclass
class Run:
    status: int
    facts: dict[str, str]
    served: int
    output: str


def run_case(package, case, level):
    flags = LEVELS[level]
    command = [package / "bin" / "snugalloc", "run", "--summary"]
    prefix = [] if flags is None else [*command, *flags, "--"]
    # The suite itself may be running under the hooks.
    unset = ("SNUGALLOC_", "LD_PRELOAD")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    with subprocess.Popen(
        [*prefix, PROGRAM, case],
        env=env | {"SNUGALLOC_NEIGHBOURHOOD": secrets.token_hex(6)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=float(os.environ.get("CHECKS_PATIENCE", 150)))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            out, err = process.communicate()
    return Run(
        status=process.returncode,
        facts=dict(line.split("=", 1) for line in out.splitlines()),
        served=sum(map(int, re.findall(r"the hooks served (\d+) allocations", err))),
        output=f"--- {case}, {level}: status {process.returncode}\n{out}{err}",
    )


def differences(native, hooked):
    """The hooks may make something work that fails without them."""
    pairs = {key: (native.get(key), hooked.get(key)) for key in native | hooked}
    return {
        key: pair
        for key, pair in pairs.items()
        if pair[0] != pair[1] and pair != ("fails", "works")
    }


@pytest.fixture(scope="class")
def runs(request, package):
    """Of the selected cases, by case and level."""
    mine = [item for item in request.session.items if item.cls is request.cls]
    cases = dict.fromkeys(item.callspec.params["case"] for item in mine)
    with ThreadPoolExecutor(request.cls.at_once) as threads:
        started = {
            (case, level): threads.submit(run_case, package, case, level)
            for case in cases
            for level in LEVELS
        }
    return {key: each.result() for key, each in started.items()}


class Cases:
    kinds: dict[str, set[str]]
    at_once: int

    def pytest_generate_tests(self, metafunc):
        metafunc.parametrize("case", self.kinds)

    def test_the_driver_does_what_the_case_claims(self, runs, case):
        native = runs[case, "native"]
        print(native.output)
        assert native.status == 0
        assert native.facts
        assert [key for key, value in native.facts.items() if value == "broken"] == []

    @pytest.mark.parametrize("level", HOOKED)
    def test_the_hooks_do_the_same(self, runs, case, level):
        native, hooked = runs[case, "native"], runs[case, level]
        print(hooked.output)
        found = differences(native.facts, hooked.facts)
        assert not found, f"native and hooked: {found}"
        assert hooked.status == 0

    def test_the_hooks_served_it(self, runs, case):
        native, ordered, both = (runs[case, level].served for level in LEVELS)
        assert native == 0
        assert (ordered > 0) == ("ordered" in self.kinds[case])
        assert both > ordered if "plain" in self.kinds[case] else both >= ordered


def test_every_case_is_run():
    listed = subprocess.run([PROGRAM], capture_output=True, text=True, check=True).stdout
    assert sorted(listed.split()) == sorted(SIDE_BY_SIDE | WHOLE_CARD)


class TestSideBySide(Cases):
    kinds, at_once = SIDE_BY_SIDE, 12


class TestWholeCard(Cases):
    kinds, at_once = WHOLE_CARD, 1
