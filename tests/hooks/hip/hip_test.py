"""Runs the tests of the hooks for HIP, at each level and with each strategy.

They run on the stand-in for CUDA's driver, or with --gpu on an NVIDIA GPU.
"""

import os
import subprocess
import sys
from pathlib import Path

BUILD = Path(os.environ.get("SNUG_BUILD", "build")).resolve()


def passes(level, strategy):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SNUGALLOC_")}
    environment["LD_PRELOAD"] = str(BUILD / "lib/libsnugalloc_hooks.so")
    environment["SNUGALLOC_CONF"] = f"backend:hip,strategy:{strategy}"
    if level == "all":
        environment["SNUGALLOC_HOOKS"] = level
    if "--gpu" not in sys.argv:
        environment["LD_LIBRARY_PATH"] = str(BUILD / "driver_stand_in")
    print(f"Level {level}, strategy {strategy}", flush=True)
    command = [BUILD / "bin/snug_hip_hook_tests", "--gtest_brief=1"]
    done = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True, timeout=120)
    # The library has nothing to say that a test does not take.
    print(done.stderr, end="")
    return done.returncode == 0 and not done.stderr


if __name__ == "__main__":
    runs = [passes(level, each) for level in ("default", "all") for each in ("segments", "paged")]
    sys.exit(not all(runs))
