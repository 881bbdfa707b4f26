"""Compiling and caching an adapter, with a tiny one."""

import ctypes
import dataclasses
import errno
import fcntl
import os
import signal
import stat
import sys

import pytest

from snugalloc import InstallError
from snugalloc.adapters import builder, headers

BUILD = """
import ctypes, pathlib
from snugalloc.adapters import builder
recipe = builder.Recipe("tiny", pathlib.Path("tiny").absolute(), "Tiny 1.0")
print(ctypes.CDLL(builder.build(recipe)).answer())
"""
COMPILING = "snugalloc: compiling the adapter for Tiny 1.0, once\n"


@pytest.fixture
def recipe(box, monkeypatch):
    monkeypatch.setenv("SNUGALLOC_CACHE_DIR", box.env["SNUGALLOC_CACHE_DIR"])
    box.write("tiny/half.hpp", "constexpr int half = 21;")
    box.write("tiny/a.cpp", '#include "half.hpp"\nint twice() { return 2 * half; }')
    box.write("tiny/b.cpp", 'int twice();\nextern "C" int answer() { return twice(); }')
    return builder.Recipe("tiny", box.folder / "tiny", "Tiny 1.0")


def test_ranks_that_start_at_once_compile_once(box, recipe):
    ranks = [box.start(sys.executable, "-c", BUILD) for _ in range(6)]
    outputs, errors = zip(*(rank.communicate(timeout=120) for rank in ranks), strict=True)
    assert outputs == ("42\n",) * 6
    assert "".join(errors) == COMPILING


def test_a_killed_build_leaves_no_trap(box, recipe):
    script = '#!/bin/sh\n[ -z "$KILL" ] || { kill -KILL $PPID; exit; }\nexec c++ "$@"\n'
    compiler = box.write("compiler", script)
    compiler.chmod(0o755)
    box.python(BUILD, CXX=str(compiler), KILL="1", status=-signal.SIGKILL)
    assert len(list(box.folder.glob("cache/*/*.building-*"))) == 1
    assert box.python(BUILD, CXX=str(compiler)).stdout == "42\n"
    assert sorted(file.suffix for file in box.folder.glob("cache/*/*")) == [".lock", ".so"]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:5000], lambda b: b"\0" + b[1:]])
def test_a_damaged_file_is_built_again(box, recipe, damage):
    file = builder.build(recipe)
    file.write_bytes(damage(file.read_bytes()))
    done = box.python(BUILD)
    assert (done.stdout, done.stderr) == ("42\n", COMPILING)
    assert box.python(BUILD).stderr == ""


def test_whatever_changes_the_result_changes_the_file(box, recipe, monkeypatch):
    files = [builder.build(recipe)]
    assert builder.build(recipe) == files[0]
    for change in ({"target": "Tiny 1.1"}, {"identity": "abc"}, {"flags": ("-DX",)}):
        files.append(builder.build(dataclasses.replace(recipe, **change)))
    monkeypatch.setenv("CXX", "c++ -g")
    files.append(builder.build(recipe))
    box.write("tiny/half.hpp", "constexpr int half = 4;")
    files.append(builder.build(recipe))
    assert len(set(files)) == len(files)
    assert ctypes.CDLL(files[-1]).answer() == 8


def test_a_file_system_with_no_locks_works(recipe, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert ctypes.CDLL(builder.build(recipe)).answer() == 42


def test_the_cache_is_private(box, recipe, monkeypatch):
    monkeypatch.delenv("SNUGALLOC_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(box.folder / "xdg"))
    folder = builder.build(recipe).parent
    assert folder == box.folder / "xdg" / "snugalloc" / f"adapters-{os.geteuid()}"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o777)
    with pytest.raises(InstallError, match="nobody else can write"):
        builder.build(recipe)


def test_failures_give_the_cause_and_the_cure(box, recipe, monkeypatch):
    box.write("tiny/c.cpp", "#error no good")
    with pytest.raises(InstallError, match=r"(?s)did not compile.*CXX.*c\.cpp:1.*no good"):
        builder.build(recipe)
    assert list(box.folder.glob("cache/*/*.so")) == []
    monkeypatch.setenv("SNUGALLOC_CACHE_DIR", str(box.write("a-file")))
    with pytest.raises(InstallError, match="set SNUGALLOC_CACHE_DIR"):
        builder.build(recipe)


def test_cuda_headers_are_of_torchs_version_and_whole(box, monkeypatch):
    site = box.folder / "site"
    box.write("other/include/cuda_runtime_api.h", "#define CUDART_VERSION  76000")
    box.write("other/include/crt/host_defines.h")
    monkeypatch.setenv("CUDA_HOME", str(box.folder / "other"))
    wheel = box.write("site/nvidia/cu77/include/cuda_runtime_api.h", "#define CUDART_VERSION 77020")
    triton = box.write("site/triton/backends/nvidia/include/crt/host_defines.h")
    assert headers.for_cuda(77, site) == [wheel.parent, triton.parent.parent]
    box.write("site/nvidia/cu77/include/crt/host_defines.h")
    assert headers.for_cuda(77, site) == [wheel.parent]
    assert headers.for_cuda(76, site) == [box.folder / "other" / "include"]
