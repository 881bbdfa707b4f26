"""The library is loaded into other people's processes, so it brings and shows nothing extra."""

import os
import re
import subprocess
import unittest
from pathlib import Path

LIBRARY = Path(os.environ.get("SNUG_BUILD", "build")) / "lib" / "libsnugalloc.so"


def output(*command):
    return subprocess.run([*command, LIBRARY], capture_output=True, text=True, check=True).stdout


class SharedLibrary(unittest.TestCase):
    def test_exports_exactly_the_header(self):
        header = Path("include/snugalloc/snugalloc.h").read_text()
        declared = re.findall(r"^SNUG_API [^(]*?(\w+)\(", header, re.M)
        exported = [line.split()[-1] for line in output("nm", "-D", "--defined-only").splitlines()]
        self.assertIn("snug_torch_malloc", declared)
        self.assertEqual(sorted(exported), sorted(declared))

    def test_needs_only_the_c_and_cpp_runtimes(self):
        needed = set(re.findall(r"NEEDED.*\[(.+?)\.so", output("readelf", "-d")))
        runtimes = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++"}
        self.assertIn("libc", needed)
        self.assertEqual({n for n in needed - runtimes if not n.startswith("ld-linux")}, set())


if __name__ == "__main__":
    unittest.main()
