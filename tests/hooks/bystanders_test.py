"""Programs without CUDA behave as they do without the hook library."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("SNUG_BUILD", "build")).resolve()
HOOKS = BUILD / "lib/libsnugalloc_hooks.so"
SAMPLES = BUILD / "hook_samples"
BYSTANDER = [SAMPLES / "bystander", SAMPLES / "libsolver.so"]

# The threads of the shell that runs it, and the libraries that it has loaded.
DESCRIBE = "ls /proc/$$/task | wc -l; grep -o '[^/]*[.]so[.0-9]*$' /proc/$$/maps | sort -u"
PYTHON = r"""
import ctypes, os, re
print(ctypes.CDLL(None).abs(-3), hasattr(ctypes.CDLL(None), "cuMemAlloc_v2"))
if os.fork() == 0:
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), len(os.listdir("/proc/self/task")))
libraries = re.findall(r"[^/]*[.]so[.0-9]*$", open("/proc/self/maps").read(), re.M)
print(*sorted(set(libraries)), sep="\n")
"""


def run(command, preload, **variables):
    environment = os.environ | {"LD_PRELOAD": ":".join(map(str, preload))} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout.splitlines(), done.stderr


class Bystanders(unittest.TestCase):
    def same_with_hooks(self, command, others=(), hooks_first=True):
        """Gives the output, which may differ only in naming the hook library."""
        expected = run(command, others)
        self.assertEqual((expected[0], expected[2]), (0, ""))
        preload = [HOOKS, *others] if hooks_first else [*others, HOOKS]
        status, lines, errors = run(command, preload, SNUGALLOC_HOOKS="all", SNUGALLOC_SUMMARY="1")
        self.assertEqual((status, [line for line in lines if line != HOOKS.name], errors), expected)
        return lines

    def test_a_shell(self):
        self.assertIn(HOOKS.name, self.same_with_hooks(["sh", "-c", DESCRIBE]))

    def test_a_compiler(self):
        compiling = "echo 'int twice(int x) { return 2 * x; }' | cc -O2 -S -x c -o - -"
        self.assertIn("twice:", self.same_with_hooks(["sh", "-c", compiling]))

    def test_python(self):
        self.assertIn(HOOKS.name, self.same_with_hooks([sys.executable, "-IS", "-c", PYTHON]))

    def test_lookups_and_their_errors(self):
        lines = self.same_with_hooks(BYSTANDER)
        self.assertIn("the library finds itself: 1", lines)
        self.assertIn("puts in the next libraries: found, no error", lines)

    def test_a_wrapper_of_malloc_in_either_order(self):
        for hooks_first in (True, False):
            lines = self.same_with_hooks(BYSTANDER, [SAMPLES / "libwrap_malloc.so"], hooks_first)
            self.assertIn("malloc is wrapped", lines)

    def test_a_wrapper_of_dlsym_in_either_order(self):
        for hooks_first in (True, False):
            lines = self.same_with_hooks(BYSTANDER, [SAMPLES / "libwrap_dlsym.so"], hooks_first)
            self.assertIn("only_in_the_wrapper in the default scope: found, no error", lines)


if __name__ == "__main__":
    unittest.main()
