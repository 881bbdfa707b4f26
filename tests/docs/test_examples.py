"""Runs the examples in the manual's pages. docs/development.md says which, and how."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sybil import Sybil
from sybil.parsers.markdown import CodeBlockParser, SkipParser

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SNUG_BUILD", ROOT / "build")).absolute()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SIZE = r"[\d.]+ \w+"
# A process id, and the machine's memory.
VARIES = re.compile(rf"(?<=[Pp]rocess )\d+|(?<=the device has ){SIZE} free of {SIZE}")


def matches(shown, printed):
    shown, printed = (VARIES.sub("?", " ".join(text.split())) for text in (shown, printed))
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)


def run(command):
    """What it prints. Its status does not count, since some examples show a failure."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(["bash", "-c", command], timeout=120, **options).stdout


def console(example):
    """A command that ends in `&` runs until the block ends, and `$!` is its process id."""
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example.parsed, re.M)
    assert commands, "a console block needs a command that starts with '$ '"
    jobs = []
    try:
        for command, shown in commands:
            if variable := re.fullmatch(r"export (\w+)=(\S*)", command):
                os.environ[variable[1]] = variable[2]
                printed = ""
            elif command.endswith(" &"):
                arguments = ["bash", "-c", f"exec {command[:-2]} 2>&1"]
                jobs.append(subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True))
                printed = "".join(jobs[-1].stdout.readline() for _ in shown.splitlines())
            else:
                printed = run(command.replace("$!", str(jobs[-1].pid)) if jobs else command)
            if not matches(shown, printed):
                return f"$ {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    return None


def pycon(example):
    """In a process of its own, so that the allocator starts empty."""
    Path("session.txt").write_text(example.parsed)
    return run("python -m doctest session.txt || echo failed")


def python(example):
    Path("example.py").write_text(example.parsed)
    done = subprocess.run(["python", "example.py"], capture_output=True, text=True, timeout=120)
    return done.returncode != 0 and f"It ended with {done.returncode}:\n{done.stderr}"


def source_file(example):
    name = re.match(r"// (\w+\.\w+)\n", example.parsed)
    if not name or not re.search(rf"^\$ .*{name[1]}", example.document.text, re.M):
        return "Name the file in a first comment and compile it in a console block, or skip it."
    Path(name[1]).write_text(example.parsed)
    return None


EVALUATORS = {
    "console": console,
    "pycon": pycon,
    "python": python,
    "c": source_file,
    "cpp": source_file,
}
MANUAL = Sybil([SkipParser(), *(CodeBlockParser(*each) for each in EVALUATORS.items())])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An empty folder, and an environment in which the build looks installed."""
    for folder in ("bench", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    programs = [BUILD / "python/snugalloc/bin", Path(sys.executable).parent, os.environ["PATH"]]
    for name, value in {
        "PATH": os.pathsep.join(map(str, programs)),
        "PYTHONPATH": BUILD / "python",
        "CPATH": ROOT / "include",
        "LIBRARY_PATH": BUILD / "lib",
        "LD_LIBRARY_PATH": BUILD / "lib",
        "SNUGALLOC_CONF": "backend:host",
        "SNUGALLOC_NEIGHBOURHOOD": f"manual-{os.getpid()}",
    }.items():
        monkeypatch.setenv(name, str(value))
    before = dict(os.environ)
    yield
    for name in os.environ.keys() - before.keys():
        del os.environ[name]


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page):
    for example in MANUAL.parse(page):
        example.evaluate()


def test_changed_output_is_noticed():
    assert matches("Process 1 gave\nback ... MiB", "Process 22 gave back 4 MiB\n")
    assert not matches("Process 1 gave back 4 MiB", "Process 1 gave back 5 MiB")
    assert not matches("", "error: no such file")
