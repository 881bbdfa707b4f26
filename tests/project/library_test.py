"""The library is loaded into other people's processes, so it brings and shows nothing extra."""

import re
import unittest

from surface import BUILD, HEADERS, LIBRARY, exports_of, output


class SharedLibrary(unittest.TestCase):
    def test_exports_exactly_the_header(self):
        header = (HEADERS / "snugalloc.h").read_text()
        declared = re.findall(r"^SNUG_API [^(]*?(\w+)\(", header, re.M)
        self.assertIn("snug_torch_malloc", declared)
        self.assertEqual(sorted(exports_of(LIBRARY)), sorted(declared))

    def test_a_module_exports_only_its_entry_point(self):
        modules = list(BUILD.glob("lib/snugalloc/*.so"))
        if not modules:
            self.skipTest("built without modules")
        for module in modules:
            self.assertEqual(exports_of(module), ["snug_module"], f"hide the rest in {module}")

    def test_needs_only_the_c_and_cpp_runtimes(self):
        needed = set(re.findall(r"NEEDED.*\[(.+?)\.so", output("readelf", "-d", LIBRARY)))
        runtimes = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++"}
        self.assertIn("libc", needed)
        self.assertEqual({n for n in needed - runtimes if not n.startswith("ld-linux")}, set())

    def test_the_hook_library_needs_only_the_c_library(self):
        listing = output("readelf", "-d", LIBRARY.with_name("libsnugalloc_hooks.so"))
        needed = set(re.findall(r"NEEDED.*\[(lib.+?)\.so", listing))
        self.assertEqual(needed - {"libdl"}, {"libc"})

    def test_the_hook_library_exports_little_but_the_drivers_names(self):
        names = exports_of(LIBRARY.with_name("libsnugalloc_hooks.so"))
        self.assertCountEqual(
            [name for name in names if not re.match("(cu|hip)[A-Z]", name)],
            ["dlsym", "snug_hooks_step_aside", "snug_hooks_table", "__asan_default_options"],
        )


if __name__ == "__main__":
    unittest.main()
