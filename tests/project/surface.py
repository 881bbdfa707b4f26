"""Reads what snugalloc offers to its users, as the lines of surface.txt."""

import dataclasses
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from checking import Check
from command import run, run_on
from neighbourhood import GPU, Neighbourhood

BUILD = Path(os.environ.get("SNUG_BUILD", "build"))
LIBRARY = BUILD / "lib" / "libsnugalloc.so"
HEADERS = Path("include/snugalloc")


def output(*command, source=None):
    return subprocess.check_output(command, input=source, text=True)


def squeezed(text):
    return re.sub(r"(?<=\() | (?=[,)])", "", " ".join(text.split()))


def without_comments(header):
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.S)


# ---- C ----


def c_declarations():
    """Each as a line, and the C expression whose value goes into that line, if there is one."""
    text = without_comments(HEADERS / "snugalloc.h")
    for macro in re.findall(r"^#define (SNUG_.*)", text, re.M):
        yield f"#define {squeezed(macro)}", None
    text = re.sub(r"^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", text, flags=re.M | re.S)
    for declaration in map(squeezed, re.findall(r"((?:[^;{]|\{.*?\})+);", text, re.S)):
        match = re.fullmatch(r"typedef (enum|struct) (\w+) \{(.*)\} \2", declaration)
        if not match:
            yield declaration, None
        elif match[1] == "enum":
            for name in re.findall(r"(\w+)[^,]*", match[3]):
                yield f"enum {match[2]}: {name} = %ld", name
        else:
            yield f"struct {match[2]}: %ld bytes", f"sizeof({match[2]})"
            for field in map(squeezed, match[3].split(";")[:-1]):
                name = re.search(r"(\w+)(\)\(.*|\[.*)?$", field)[1]
                yield f"struct {match[2]}: at %ld, {field}", f"offsetof({match[2]}, {name})"


def c_api():
    """The compiler gives the sizes, the offsets and the values."""
    prints = [
        f"printf({json.dumps(line + os.linesep)}, (long)({value or 0}));"
        for line, value in c_declarations()
    ]
    source = "\n".join(
        ["#include <stdio.h>", "#include <snugalloc/snugalloc.h>", "int main(void) {", *prints, "}"]
    )
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "surface")
        output("cc", "-w", f"-I{HEADERS.parent}", "-o", program, "-xc", "-", source=source)
        return output(program).splitlines()


def exports_of(file):
    return [line.split()[-1] for line in output("nm", "-D", "--defined-only", file).splitlines()]


def library():
    name = re.search(r"SONAME.*\[(.+)\]", output("readelf", "-d", LIBRARY))[1]
    return [f"soname {name}", *exports_of(LIBRARY)]


# ---- C++ ----


def statements(text):
    """Those of one scope, each as its head and what it has in braces."""
    start = opened = depth = 0
    for mark in re.finditer(r'"(?:\\.|[^"\\])*"|[(){};]', text):
        if mark[0] == "{" and depth == 0:
            opened = mark.start()
        depth += (mark[0] in "({") - (mark[0] in ")}")
        if depth == 0 and mark[0] in "};":
            end = opened if mark[0] == "}" else mark.start()
            yield squeezed(text[start:end]), text[end + 1 : mark.start()]
            start = mark.end()


def cpp_declarations(text, owner="", public=True):
    for head, body in statements(text):
        if label := re.match(r"(public|protected|private): ", head):
            public, head = label[1] != "private", head[label.end() :]
        if not head or not public or re.fullmatch(r"namespace (snug::)?detail", head):
            continue
        if head.startswith("namespace "):
            yield from cpp_declarations(body)
            continue
        # A constructor's initialisers are no part of its signature.
        yield owner + re.sub(r"(\)( noexcept)?) : .*", r"\1", head).replace("[[nodiscard]] ", "")
        if kind := re.match(r"(?:template <.*?> )?(class|struct) (\w+)", head):
            yield from cpp_declarations(body, f"{owner}{kind[2]}: ", kind[1] == "struct")


def cpp_api():
    for header in sorted(HEADERS.iterdir()):
        yield f"#include <snugalloc/{header.name}>"
        if header.suffix == ".hpp":
            yield from cpp_declarations(re.sub(r"(?m)^#.*", "", without_comments(header)))


# ---- Python ----


def signature(function):
    """With no annotations, which each version of Python prints differently."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def python_class(name, cls):
    yield f"class {name}({', '.join(base.__name__ for base in cls.__bases__)})"
    if dataclasses.is_dataclass(cls):
        yield f"{name}{signature(cls)}"
    for key, member in vars(cls).items():
        # A dataclass's special methods are generated, and differ between versions too.
        special = key.endswith("__") and not dataclasses.is_dataclass(cls)
        if isinstance(member, property) and (special or not key.startswith("_")):
            yield f"{name}.{key}"
        elif inspect.isfunction(member) and special and "annotate" not in key:
            yield f"{name}.{key}{signature(member)}"
        elif not key.startswith("_"):
            yield f"{name}.{key}{signature(getattr(cls, key)) if inspect.isroutine(member) else ''}"


def python_api():
    sys.path.insert(0, str(BUILD / "python"))
    import snugalloc

    for module in pkgutil.iter_modules(snugalloc.__path__):
        if module.name == "__main__" or not module.name.startswith("_"):
            yield f"module {module.name}"
    visible = {name for name in vars(snugalloc) if not name.startswith("_")}
    for name in sorted(visible | {*snugalloc.__all__, "__version__"}):
        value = getattr(snugalloc, name)
        if name not in snugalloc.__all__:
            yield f"{name}, not in __all__"
        elif inspect.isclass(value):
            yield from python_class(name, value)
        else:
            yield name + (signature(value) if callable(value) else "")


# ---- The command ----


def part_of(text, title):
    """The lines from a title to the next blank one."""
    match = re.search(rf"^{title}.*\n((?:.+\n)*)", text, re.M | re.I)
    return match[1] if match else ""


def command_line(*words):
    text, name = run(*words, "--help").stdout, " ".join(["snugalloc", *words])
    for argument in re.findall(r"^  (\w+)", part_of(text, "positionals:"), re.M):
        yield f"{name} {argument}"
    option = r"^ +(-[-\w]+(?:, *-[-\w]+)*(?: [A-Z][\w.]*)*)"
    for each in re.findall(option, part_of(text, "options:"), re.M):
        yield f"{name} {re.sub(', *', ', ', each)}"
    for command in re.findall(r"^  (\w+)", part_of(text, "subcommands:"), re.M):
        yield from command_line(*words, command)


def settings():
    rows = part_of(run("info").stdout, "settings").splitlines()
    return ["{}, by default {}".format(*row.split(maxsplit=1)) for row in rows]


def keys_in(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_in(item, f"{path}.{key}")


def json_keys():
    # A failed request gives a verdict.
    log = "Action,Pointer,Size,Stream\nallocate,0x10,8,0\nallocate failure,0,8,0\n"
    for command, *options in [("replay", "--backend", "sim"), ("fit",)]:
        yield from keys_in(json.loads(run_on(log, command, *options, "--json").stdout), command)
    launches = ("tests/trace/fixtures/version2.snug", "--backend", "sim", "--spill", "auto")
    yield from keys_in(json.loads(run("replay", *launches, "--json").stdout), "replay")
    yield from keys_in(json.loads(run("info", "--json").stdout), "info")
    # Only a machine with a broken device prints this one.
    yield "info.backends[].devices[].error"
    yield from keys_in(json.loads(top("--json")), "top")
    yield from keys_in(Check("--backend", "sim").json, "check")


def top(option):
    """Of a process that has every figure, on a device that the driver knows."""
    with Neighbourhood() as here:
        here.driver = f"device {GPU} Card 9 9 compute {here.fake(GPU).pid} 9"
        return here.run("top", option).stdout


def metrics():
    text = top("--prometheus")
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.M):
        labels = re.findall(r'(\w+)="', re.search(rf"^{name}\{{.*", text, re.M)[0])
        yield f"{kind} {name}{{{', '.join(labels)}}}"
