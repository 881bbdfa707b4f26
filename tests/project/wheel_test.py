"""The Python package installs into clean environments outside the checkout, and works there."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import unittest
import venv
import zipfile
from pathlib import Path

TRACE = Path("bench/traces/gnn_train.csv.gz").resolve()
FOLDERS = ("cmake", "include", "python", "scripts", "src", "third_party")
FILES = ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml")


def hidden_packages():
    """Where Debian has the header-only libraries' CMake files. Without them it must fetch."""
    if shutil.which("apt-get") is None:
        return ""
    tops = ("lib", "share", f"lib/{sysconfig.get_config_var('MULTIARCH')}")
    names = ("fmt", "CLI11", "nlohmann_json")
    return ";".join(f"{p}/{t}/cmake/{n}" for p in ("", "/usr") for t in tops for n in names)


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.root = Path(tempfile.mkdtemp()).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.root)

        # A repository of the working tree, so that what is not committed yet is tested too.
        origin = cls.root / "origin"
        for folder in FOLDERS:
            shutil.copytree(folder, origin / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for file in FILES:
            shutil.copy(file, origin)
        git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org")
        cls.execute(*git, "init", "--initial-branch=main")
        cls.execute(*git, "add", ".")
        cls.execute(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
        commit = cls.execute(*git, "rev-parse", "HEAD").stdout.strip()

        # pip keeps the wheel that it builds from a commit, so one quick build serves both tests.
        cache = cls.root / "cache"
        settings = {
            "CMAKE_CXX_FLAGS_RELEASE": "-O0 -DNDEBUG",
            "CMAKE_UNITY_BUILD": "ON",
            "CMAKE_UNITY_BUILD_BATCH_SIZE": "0",
            "CMAKE_IGNORE_PATH": hidden_packages(),
        }
        options = [f"--config-settings=cmake.define.{k}={v}" for k, v in settings.items()]
        url = f"git+{origin.as_uri()}@{commit}"
        cls.log = cls.install("from-git", "--verbose", f"--cache-dir={cache}", *options, url)
        (cls.wheel,) = cache.rglob("snugalloc-*.whl")
        shutil.rmtree(origin)

    @classmethod
    def execute(cls, *command):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "SNUGALLOC"))}
        done = subprocess.run(command, capture_output=True, text=True, cwd=cls.root, env=env)
        if done.returncode != 0:
            raise AssertionError(f"{command}:\n{done.stdout}{done.stderr}")
        return done

    @classmethod
    def install(cls, name, *arguments):
        venv.create(cls.root / name, symlinks=True)
        pip = (sys.executable, "-m", "pip", "--python", cls.root / name / "bin" / "python")
        done = cls.execute(*pip, "install", *arguments)
        return done.stdout + done.stderr

    def check(self, name):
        command, python = (self.root / name / "bin" / each for each in ("snugalloc", "python"))
        replayed = self.execute(command, "replay", TRACE, "--backend", "sim", "--json")
        self.assertEqual(json.loads(replayed.stdout)["allocations"], 27650)

        source = (
            "import importlib.metadata as m, snugalloc; snugalloc.install('backend:host');"
            "snugalloc.Buffer(1 << 20); print(m.version('snugalloc'), snugalloc.__version__)"
        )
        done = self.execute(command, "run", "--summary", "--", python, "-c", source)
        self.assertEqual(done.stdout.split(), self.execute(command, "--version").stdout.split() * 2)
        self.assertIn("peak live 1.00 MiB", done.stderr)

    def test_from_a_git_url(self):
        self.check("from-git")

    def test_from_a_wheel_built_from_source(self):
        self.install("from-wheel", "--no-index", self.wheel)
        self.check("from-wheel")

    def test_missing_headers_were_fetched(self):
        if not hidden_packages():
            self.skipTest("no apt")
        self.assertIn("unpacking libfmt-dev libcli11-dev nlohmann-json3-dev", self.log)

    def test_the_wheel_holds_one_library_and_what_adapters_are_built_from(self):
        with zipfile.ZipFile(self.wheel) as wheel:
            names = set(wheel.namelist())
        self.assertEqual(
            sorted(name for name in names if "libsnugalloc" in name),
            ["snugalloc/lib/libsnugalloc.so.0", "snugalloc/lib/libsnugalloc_hooks.so"],
        )
        wanted = {f"snugalloc/{file}" for file in Path("include").rglob("*.h*")}
        wanted |= {
            str(file.relative_to("python"))
            for file in Path("python/snugalloc").rglob("*")
            if file.is_file() and file.suffix != ".pyc"
        }
        self.assertEqual(wanted - names, set())


if __name__ == "__main__":
    unittest.main()
