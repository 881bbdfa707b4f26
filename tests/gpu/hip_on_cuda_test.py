"""The hip backend on an NVIDIA GPU, built through vendors/hip_on_cuda.hpp.

This checks the backend's logic, not ROCm's behaviour.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(os.environ.get("SNUG_BUILD", "build")).resolve()
MODULES = BUILD / "lib" / "hip_on_cuda"
SKIPPED = 77
SUITES = {
    "snug_contract_tests": "*/hip:*/hip_*",
    "snug_gpu_tests": "*GpuStress*:*DestroyedStream*:*RecordedStream*:*PerThread*:*ShortLived*"
    ":*KernelsReach*:*Callback*:*SurvivesPlain*:*PreviousOwner*",
}


def main():
    listing = subprocess.run([BUILD / "bin" / "snugalloc", "info"], capture_output=True, text=True)
    if "cuda:0" not in listing.stdout or not MODULES.exists():
        print("Skipped: needs an NVIDIA GPU, and HIP 5's headers at build time")
        return SKIPPED
    environment = os.environ | {
        "SNUG_TEST_NEEDS": "hip",
        "SNUGALLOC_CONF": "backend:hip",
        "LD_LIBRARY_PATH": f"{BUILD / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    }
    failed = False
    # A program looks for modules in the lib folder beside its own.
    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "lib").symlink_to(MODULES)
        (Path(root) / "bin").mkdir()
        for suite, tests in SUITES.items():
            program = shutil.copy(BUILD / "bin" / suite, Path(root) / "bin")
            command = [program, f"--gtest_filter={tests}", *sys.argv[1:]]
            failed |= subprocess.run(command, env=environment).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
