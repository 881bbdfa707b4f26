"""The hook library loads libsnugalloc for a program that knows only the driver, or says why not."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("SNUG_BUILD", "build")).resolve()
HOOKS = BUILD / "lib/libsnugalloc_hooks.so"
COMMAND = BUILD / "bin/snugalloc"
WRAPPER = BUILD / "hook_samples/libwrap_dlsym.so"

# It prints who served a stream-ordered and a plain allocation. The stand-in's own allocations lie
# in the upper half of the addresses, and the pages that the heap maps in the lower.
PROGRAM = """
import os
from ctypes import CDLL, RTLD_GLOBAL, byref, c_size_t, c_void_p

os.chdir("/")
driver = CDLL("libcuda.so.1", RTLD_GLOBAL)
if "AS_IF_LINKED" in os.environ:
    driver = CDLL(None)
context, ordered, plain = c_void_p(), c_void_p(), c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
for _ in range(2):
    assert driver.cuMemAllocAsync(byref(ordered), c_size_t(1000), None) == 0
    assert driver.cuMemAlloc_v2(byref(plain), c_size_t(1000)) == 0
    assert driver.cuMemFreeAsync(ordered, None) == driver.cuMemFree_v2(plain) == 0
print(*("driver" if each.value >> 63 else "heap" for each in (ordered, plain)))
"""


def run(*preload, launcher=(), driver="driver_stand_in", folder=None, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SNUGALLOC_")}
    environment["LD_PRELOAD"] = ":".join(map(str, preload))
    environment["LD_LIBRARY_PATH"] = str(BUILD / driver)
    done = subprocess.run(
        [*launcher, sys.executable, "-c", PROGRAM],
        env=environment | variables,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


class Loading(unittest.TestCase):
    def assert_off(self, outcome, reason):
        servers, message = outcome
        self.assertEqual(servers, "driver driver")
        self.assertRegex(message, rf"\Asnugalloc: .*{reason}.*\n\Z")

    def test_each_level(self):
        self.assertEqual(run(), ("driver driver", ""))
        self.assertEqual(run(HOOKS), ("heap driver", ""))
        self.assertEqual(run(HOOKS, SNUGALLOC_HOOKS="all"), ("heap heap", ""))

    @unittest.skipUnless(COMMAND.exists(), "the command is not built")
    def test_each_level_of_the_command(self):
        def under(*options):
            return run(launcher=[COMMAND, "run", *options, "--"])

        # It has a word to say where the Python package is not built.
        self.assertEqual(under()[0], "heap driver")
        servers, summary = under("--all", "--summary")
        self.assertEqual(servers, "heap heap")
        self.assertIn("the hooks served 4 allocations", summary)

    def test_a_relative_path_outlasts_a_change_of_folder(self):
        self.assertEqual(run(f"./{HOOKS.name}", folder=HOOKS.parent), ("heap driver", ""))

    def test_a_missing_library_or_one_of_another_release(self):
        with tempfile.TemporaryDirectory() as folder:
            alone = shutil.copy(HOOKS, folder)
            self.assert_off(run(alone, SNUGALLOC_HOOKS="all"), "libsnugalloc.so.0: cannot open")
            shutil.copy(BUILD / "hook_samples/libsolver.so", Path(folder, "libsnugalloc.so.0"))
            self.assert_off(run(alone, SNUGALLOC_HOOKS="all"), "another release")

    def test_a_driver_that_is_too_old(self):
        self.assert_off(run(HOOKS, driver="old_driver_stand_in"), "CUDA 12.0 or later")

    def test_settings_that_cannot_be_followed(self):
        self.assert_off(run(HOOKS, SNUGALLOC_HOOKS="most"), "SNUGALLOC_HOOKS")
        self.assert_off(run(HOOKS, SNUGALLOC_CONF="no_such_key:1"), "no_such_key")
        self.assert_off(run(HOOKS, SNUGALLOC_CONF="backend:host"), "host backend")

    def test_beside_a_wrapper_of_dlsym(self):
        self.assertEqual(run(HOOKS, WRAPPER), ("heap driver", ""))
        self.assertEqual(run(WRAPPER, HOOKS), ("heap driver", ""))
        self.assertEqual(run(HOOKS, WRAPPER, WRAP_DIRECTLY="1"), ("heap driver", ""))

    def test_behind_a_wrapper_that_passes_it_over_nothing_is_served(self):
        self.assert_off(run(WRAPPER, HOOKS, WRAP_DIRECTLY="1"), "replaces dlsym")
        self.assert_off(run(WRAPPER, HOOKS, WRAP_DIRECTLY="1", AS_IF_LINKED="1"), "replaces dlsym")


if __name__ == "__main__":
    unittest.main()
