"""Every public name has a description, and a place in the generated reference."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/snugalloc/snugalloc.h").read_text()
PACKAGE = ROOT / "python/snugalloc"


def test_each_c_declaration_follows_a_comment():
    code = re.sub(r"/\*\* @(defgroup|\}).*?\*/", ";", HEADER, flags=re.S)
    code = re.sub(r"/\*\* .*?\*/\n", "described ", code, flags=re.S)
    assert re.findall(r"^(?:SNUG_API|typedef|#define SNUG_(?!API)).*", code, re.M) == []


def test_each_group_of_the_header_is_on_the_page():
    page = (ROOT / "docs/reference/c.md").read_text()
    assert re.findall(r"\{c-group\} (\w+)", page) == re.findall(r"@defgroup (\w+)", HEADER)


def test_each_python_name_has_a_docstring():
    public = re.findall(r'^    "(\w+)",$', (PACKAGE / "__init__.py").read_text(), re.M)
    described = {
        node.name
        for module in PACKAGE.glob("*.py")
        for node in ast.parse(module.read_text()).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node)
    }
    assert public
    assert set(public) - described == set()
