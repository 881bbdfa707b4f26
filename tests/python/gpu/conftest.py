"""These tests need an NVIDIA GPU. Each runs its program in a process of its own."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

COUNT_GPUS = """
import ctypes
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
raise SystemExit(count.value == 0)
"""

RUN_CHECKS = """
if __name__ == "__main__":
    import json, traceback
    facts = {}
    for check in CHECKS:
        try:
            facts[check.__name__] = check()
        except Exception:
            facts[check.__name__] = traceback.format_exc()
    print(json.dumps(facts))
"""


@pytest.fixture(scope="session", autouse=True)
def _needs_a_gpu():
    if subprocess.run([sys.executable, "-c", COUNT_GPUS], capture_output=True).returncode != 0:
        pytest.skip("no NVIDIA GPU")


@pytest.fixture(scope="session")
def run_script(_needs_a_gpu, package, tmp_path_factory):
    """Runs Python source, and returns the JSON on the last line of its output.

    `on` is "snugalloc" (under `snugalloc run`), "native" or "expandable". In each case the source
    can import snugalloc.
    """
    # Threads call `run` side by side, and pytest's factory is not thread-safe.
    folder = tmp_path_factory.mktemp("scripts")

    def run(source, *, on="snugalloc", env=None, timeout=180):
        script = Path(tempfile.mkdtemp(dir=folder)) / "main.py"
        script.write_text(textwrap.dedent(source))
        prefix, settings = {
            "snugalloc": ([package / "bin" / "snugalloc", "run", "--"], {}),
            "native": ([], {}),
            "expandable": ([], {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
        }[on]
        unset = ("SNUGALLOC_CONF", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
        inherited = {name: value for name, value in os.environ.items() if name not in unset}
        inherited["SNUGALLOC_NEIGHBOURHOOD"] = secrets.token_hex(6)  # Other tests keep their cache.
        path = filter(None, [str(package.parent), os.environ.get("PYTHONPATH")])
        with subprocess.Popen(
            [*prefix, sys.executable, script],
            env=inherited | {"PYTHONPATH": os.pathsep.join(path)} | settings | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except BaseException:
                # Its children too, which would keep the GPU's memory.
                os.killpg(process.pid, signal.SIGKILL)
                print(*process.communicate(), sep="\n")
                raise
        sys.stderr.write(err)
        assert process.returncode == 0, f"on {on}:\n{out}\n{err}"
        return json.loads(out.splitlines()[-1])

    return run


@pytest.fixture(scope="module")
def facts(request, run_script):
    """What each of the CHECKS in the test module's PROGRAM returned, or its error."""
    return run_script(request.module.PROGRAM + RUN_CHECKS)


@pytest.fixture
def own_box(box):
    """With the user's own path and cache, where PyTorch and its compiled adapter are."""
    if path := os.environ.get("PYTHONPATH"):
        box.env["PYTHONPATH"] += f":{path}"
    del box.env["SNUGALLOC_CONF"], box.env["SNUGALLOC_CACHE_DIR"]
    box.env |= {k: v for k, v in os.environ.items() if k == "SNUGALLOC_CACHE_DIR"}
    return box
