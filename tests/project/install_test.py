"""Projects outside the checkout can use snugalloc in each of the usual ways."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("SNUG_BUILD", "build")).resolve()
OUTPUTS = {"snug_example_c": "there and back\n", "snug_example_cpp": "....####....\n"}


def run(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode != 0:
        raise AssertionError(f"{command}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Outside(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.project = shutil.copytree("examples", self.root / "project")

    def install(self):
        run("cmake", "--install", BUILD, "--prefix", self.root / "first")
        return (self.root / "first").rename(self.root / "moved")

    def build_and_run_the_examples(self, *options):
        build = self.root / "build"
        run("cmake", "-S", self.project, "-B", build, *options)
        run("cmake", "--build", build, "--parallel", str(os.cpu_count()))
        self.assertEqual({name: run(build / name) for name in OUTPUTS}, OUTPUTS)

    def test_find_package(self):
        self.build_and_run_the_examples(f"-DCMAKE_PREFIX_PATH={self.install()}")

    def test_pkg_config(self):
        folder = next(self.install().rglob("pkgconfig"))
        flags = run("pkg-config", "--cflags", "--libs", "snugalloc", PKG_CONFIG_PATH=str(folder))
        program = self.root / "program"
        source = self.project / "round_trip.c"
        run("cc", "-std=c99", "-Wpedantic", "-Werror", source, "-o", program, *shlex.split(flags))
        self.assertEqual(
            run(program, LD_LIBRARY_PATH=str(folder.parent)), OUTPUTS["snug_example_c"]
        )

    def test_the_installed_command_finds_the_modules(self):
        listing = run(self.install() / "bin" / "snugalloc", "info")
        for name in ("hip", "sycl"):
            built = (BUILD / "lib" / "snugalloc" / f"{name}.so").exists()
            self.assertEqual(f"no snugalloc/{name}.so" in listing, not built)
            self.assertNotIn(f"no {name} runtime", listing)

    def test_the_installed_command_preloads_the_installed_hooks(self):
        top = self.install()
        maps = run(top / "bin" / "snugalloc", "run", "--", "cat", "/proc/self/maps")
        self.assertIn(str(next(top.resolve().rglob("libsnugalloc_hooks.so"))), maps)

    def test_fetch_content(self):
        # A repository of the working tree, so that what is not committed yet is tested too.
        origin = self.root / "origin"
        for folder in ("cmake", "include", "src", "third_party"):
            shutil.copytree(folder, origin / folder)
        shutil.copy("CMakeLists.txt", origin)
        git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org")
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=All")

        fetch = self.root / "fetch.cmake"
        fetch.write_text(
            "include(FetchContent)\n"
            f'FetchContent_Declare(snugalloc GIT_REPOSITORY "{origin.as_uri()}" GIT_TAG main)\n'
            "FetchContent_MakeAvailable(snugalloc)\n"
        )
        self.build_and_run_the_examples(
            f"-DCMAKE_PROJECT_snugalloc_examples_INCLUDE={fetch}",
            "-DCMAKE_UNITY_BUILD=ON",
            "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0",
        )


if __name__ == "__main__":
    unittest.main()
