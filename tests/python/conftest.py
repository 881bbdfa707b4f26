"""The package under test is the one in the build folder, or else the one that is installed."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

BUILT = Path(os.environ.get("SNUG_BUILD", Path(__file__).parents[2] / "build")).resolve() / "python"
if (BUILT / "snugalloc" / "__init__.py").exists():
    sys.path.insert(0, str(BUILT))


@pytest.fixture(scope="session")
def package():
    import snugalloc

    return Path(snugalloc.__file__).parent


@pytest.fixture(scope="session")
def _on_host():
    from snugalloc import _native

    _native.configure("backend:host")


@pytest.fixture
def snug(_on_host):
    """The package in this process, on the host backend, with an empty cache and no peak."""
    import gc

    import snugalloc

    gc.collect()
    snugalloc.clear_cache()
    snugalloc.reset_peak()
    return snugalloc


class Sandbox:
    """A folder of modules, and fresh processes that see those and the package."""

    def __init__(self, folder, package):
        self.folder = folder
        self.command = package / "bin" / "snugalloc"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SNUGALLOC_")} | {
            "PYTHONPATH": f"{folder}:{package.parent}",
            "SNUGALLOC_CONF": "backend:host",
            "SNUGALLOC_CACHE_DIR": str(folder / "cache"),
            "SNUGALLOC_NEIGHBOURHOOD": str(folder),
        }

    def write(self, name, text=""):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def start(self, *command, **env):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env=self.env | env, cwd=self.folder, text=True, stdout=pipe, stderr=pipe
        )

    def execute(self, *command, status=0, **env):
        with self.start(*command, **env) as process:
            try:
                out, err = process.communicate(timeout=120)
            finally:
                process.kill()
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(command, status, out, err)

    def python(self, source, **options):
        return self.execute(sys.executable, self.write("main.py", source), **options)

    def run(self, source, *flags, **options):
        script = self.write("main.py", source)
        return self.execute(self.command, "run", *flags, "--", sys.executable, script, **options)


@pytest.fixture
def box(tmp_path, package):
    return Sandbox(tmp_path, package)
