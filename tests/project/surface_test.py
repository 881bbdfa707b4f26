"""What is released stays as it is, and nothing joins it by accident."""

import sysconfig
import unittest
from pathlib import Path

import surface
from surface import BUILD

LIST = Path("tests/project/surface.txt")
EXTENSION = BUILD / "python" / "snugalloc" / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
needs_command = unittest.skipUnless((BUILD / "bin" / "snugalloc").exists(), "no command is built")

GONE = f"""These are released, and are gone or changed. Programs rely on them, so put them back.
Edit their lines in {LIST} only if every such program still works, as when a
struct with a struct_size grows at its end, or a last argument with a default is added."""
NEW = f"""These are not listed, and would have to be supported for good. If they are meant to be
public, document them and add these lines to {LIST}. Otherwise hide them."""


def listed(section):
    text = LIST.read_text().partition(f"\n[{section}]\n")[2]
    return text.partition("\n\n")[0].splitlines()


def complaints(section, found):
    found, pinned = list(dict.fromkeys(found)), listed(section)
    gone = [line for line in pinned if line not in found]
    new = [line for line in found if line not in pinned]
    return "".join(
        "\n".join([f"\n\n{advice}\n\n[{section}]", *lines])
        for advice, lines in [(GONE, gone), (NEW, new)]
        if lines
    )


class Surface(unittest.TestCase):
    def check(self, section, found):
        if message := complaints(section, found):
            self.fail(message)

    def test_c(self):
        self.check("C", surface.c_api())

    def test_exports(self):
        self.check("exports", surface.library())

    def test_cpp(self):
        self.check("C++", surface.cpp_api())

    @unittest.skipUnless(EXTENSION.exists(), "no package is built for this Python")
    def test_python(self):
        self.check("Python", surface.python_api())

    @needs_command
    def test_command_line(self):
        self.check("command", surface.command_line())

    @needs_command
    def test_settings(self):
        self.check("settings", surface.settings())

    @needs_command
    def test_json(self):
        self.check("JSON", surface.json_keys())

    @needs_command
    def test_metrics(self):
        self.check("metrics", surface.metrics())

    def test_the_check_can_fail(self):
        first, *rest = listed("C")
        self.assertEqual(complaints("C", [first, *rest]), "")
        self.assertEqual(complaints("C", rest), f"\n\n{GONE}\n\n[C]\n{first}")
        self.assertEqual(complaints("C", [first, *rest, "more"]), f"\n\n{NEW}\n\n[C]\nmore")


if __name__ == "__main__":
    unittest.main()
