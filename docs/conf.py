"""Sphinx's settings for the manual. `make docs` builds it."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

ROOT = Path(__file__).parents[1]
XML = ROOT / "build" / "doxygen"

project = html_title = "snugalloc"
extensions = ["myst_parser", "breathe", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = html_copy_source = smartquotes = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]
myst_heading_anchors = 3
default_role = "literal"
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

breathe_projects = {project: XML}
breathe_default_project = project
breathe_domain_by_extension = {"h": "c"}
breathe_show_include = False

# The package is read from its source, so the manual needs no build.
sys.path.insert(0, str(ROOT / "python"))
autodoc_mock_imports = ["snugalloc._native", "snugalloc._cxx"]
autodoc_default_options = {"show-inheritance": True}
autodoc_member_order = "groupwise"
autoclass_content = "both"

# What becomes a link if it is in code font, and the domain to look it up in.
NAMES = {
    r"(snug_|SNUG_(?!TEST_|BUILD_|SAMPLES))\w+": "c",
    r"snug::(?!detail)\w+": "cpp",
    r"snugalloc\.(?!adapters|h$|_)\w+(\(\))?": "py",
    r"docs/[\w/-]+\.md": "std",
}


class CGroup(SphinxDirective):
    """A group of snugalloc.h: its introduction, and then its declarations."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        text = f"```{{doxygengroup}} {self.arguments[0]}\n:members:\n```\n"
        group = nodes.container("", *self.parse_text_to_nodes(text))
        return list(next(group.findall(addnodes.desc_content)).children)  # The page has the title.


def run_doxygen(_: Sphinx) -> None:
    XML.mkdir(parents=True, exist_ok=True)
    subprocess.run(["doxygen", "docs/Doxyfile"], cwd=ROOT, check=True)


def rebase_readme(_: Sphinx, path: Path, __: str, text: list[str]) -> None:
    """The README's links start at the repository's root. One of them is to a page elsewhere."""
    if path.name == "README.md":
        text[0] = re.sub(r"\]\((?!#|https?:)", "](../", text[0])
        text[0] = text[0].replace("dygraphs/README.md", "dygraphs/LICENSE")


def link_names(app: Sphinx, tree: nodes.document) -> None:
    page = app.env.docname
    if page in ("design", "development", "benchmarks"):  # These also name what is not public.
        return
    for literal in list(tree.findall(nodes.literal)):
        name = literal.astext()
        domain = next((each for form, each in NAMES.items() if re.fullmatch(form, name)), None)
        if domain is None or isinstance(literal.parent, nodes.reference | addnodes.pending_xref):
            continue
        options: dict[str, Any] = {"refdomain": domain, "refdoc": page, "refwarn": True}
        if domain == "std":
            target = name.removeprefix("docs").removesuffix(".md")
            link = addnodes.pending_xref(reftype="doc", reftarget=target, **options)
        else:
            kind = {"c": "identifier", "cpp": "any", "py": "obj"}[domain]
            link = addnodes.pending_xref(reftype=kind, reftarget=name.removesuffix("()"), **options)
        link["refexplicit"] = domain != "std"
        link += literal.deepcopy()
        literal.replace_self(link)


def setup(app: Sphinx) -> None:
    app.add_directive("c-group", CGroup)
    app.connect("builder-inited", run_doxygen)
    app.connect("include-read", rebase_readme)
    app.connect("doctree-read", link_names)
