"""Each layer includes only itself and those before it."""

import re
import unittest
from pathlib import Path

HEAP = ["core", "order", "pages", "placement", "heap"]
LAYERS = ["base", "backend", *HEAP, "runtime", "features", "api", "hooks", "trace", "cli"]
VENDOR_HEADER = re.compile(r"cuda|hip/|sycl/|CL/|c10/|torch/|ATen/|thrust/")
ADAPTERS = ["include/snugalloc/cuda_mr.hpp", "include/snugalloc/thrust.hpp"]


def problem(file, included):
    """Why `file`, given from the project's root, may not include `included`, or None."""
    parts = Path(file).parts
    name = included[1:-1]
    target = name.split("/")[0]
    layer = "public" if parts[0] == "include" else parts[1]
    if included.startswith("<") and target not in [*LAYERS, "snugalloc"]:
        allowed = layer == "backend" or str(file) in ADAPTERS
        return "vendor header" if VENDOR_HEADER.match(name) and not allowed else None
    if target == "snugalloc":
        return None if layer in ("public", "api") else "public header"
    if layer == "public" or target not in LAYERS or ".." in name:
        return "not a layer's header"
    if LAYERS.index(target) > LAYERS.index(layer):
        return "later layer"
    if target == "backend" and layer in HEAP and name != "backend/backend.hpp":
        return "the heap knows only the backend interface"
    return None


def python_problem(file, included):
    """The package's C++ sees the library only as any other program does."""
    name = included[1:-1]
    if ".." in name or name.split("/")[0] in LAYERS:
        return "not a public header"
    known = (Path(file).parent / name).exists() or (Path("include") / name).exists()
    return None if known or included.startswith("<") else "neither public nor beside it"


def includes(file):
    return re.findall(r'^\s*#\s*include\s*([<"].+?[>"])', file.read_text(), re.M)


class Layers(unittest.TestCase):
    def test_the_tree_keeps_the_order(self):
        folders = sorted(path.name for path in Path("src").iterdir() if path.is_dir())
        self.assertEqual(folders, sorted(LAYERS))
        files = [f for top in ("src", "include") for f in Path(top).rglob("*.[ch]*")]
        self.assertGreater(len(files), len(LAYERS))
        problems = [
            f"{file}: {included}: {why}"
            for file in files
            for included in includes(file)
            if (why := problem(file, included))
        ]
        self.assertEqual(problems, [])

    def test_the_python_package_includes_only_public_headers(self):
        files = list(Path("python").rglob("*.[ch]pp"))
        self.assertIn(Path("python/native/module.cpp"), files)
        problems = [
            f"{file}: {included}: {why}"
            for file in files
            for included in includes(file)
            if (why := python_problem(file, included))
        ]
        self.assertEqual(problems, [])

    def test_only_the_page_store_maps_and_unmaps(self):
        callers = [
            str(file)
            for layer in LAYERS[LAYERS.index("core") :]
            for file in Path("src", layer).rglob("*.[ch]pp")
            if re.search(r"(\.|->)(un)?map\(", file.read_text())
        ]
        # The second passes the first's calls on to the driver.
        self.assertCountEqual(
            {name.split(".")[0] for name in callers},
            ["src/pages/mapping", "src/runtime/tracked_memory"],
        )

    def test_threads_that_run_side_by_side_are_where_threadsanitizer_sees_them(self):
        side_by_side = re.compile(r"std::(jthread|async)|std::thread[ >]|support/threads")
        files = Path("tests").rglob("*_test.cpp")
        folders = {file.parent.name for file in files if side_by_side.search(file.read_text())}
        self.assertEqual(folders - {"gpu"}, {"threads"})

    def test_the_check_can_fail(self):
        for included in ('"heap/heap.hpp"', "<base/units.hpp>", '"../../src/a.hpp"', '"heap.hpp"'):
            self.assertIsNotNone(python_problem("python/native/a.cpp", included), included)
        for file, included in [
            ("src/heap/a.cpp", '"runtime/runtime.hpp"'),
            ("src/heap/a.cpp", "<runtime/runtime.hpp>"),
            ("src/heap/a.cpp", '"../runtime/runtime.hpp"'),
            ("src/heap/a.cpp", "<cuda.h>"),
            ("src/heap/a.cpp", '"backend/sim/model.hpp"'),
            ("src/base/a.cpp", '"snugalloc/snugalloc.h"'),
            ("include/snugalloc/a.hpp", '"base/units.hpp"'),
        ]:
            self.assertIsNotNone(problem(file, included), (file, included))


if __name__ == "__main__":
    unittest.main()
