"""The plug-in for vLLM, on the model GPU."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text()
ENTRY_POINT = re.search(r'"vllm.general_plugins"\]\nsnugalloc = "(.+)"', PROJECT)[1]
PRELUDE = f"""
import pkgutil, sys
from types import SimpleNamespace
from unittest import TestCase
import snugalloc, vllm.config
from vllm.device_allocator.cumem import CuMemAllocator
from vllm.device_allocator.sleep_mode_backend import SleepModeBackendFactory
register = pkgutil.resolve_name({ENTRY_POINT!r})
raises = TestCase().assertRaisesRegex
live = lambda: snugalloc.stats().all.live.current

def choose(backend):
    vllm.config.current = SimpleNamespace(model_config=SimpleNamespace(sleep_mode_backend=backend))
"""


@pytest.fixture
def check(box):
    shutil.copytree(Path(__file__).parent / "sleep_fakes", box.folder, dirs_exist_ok=True)
    env = {"SNUGALLOC_CONF": "backend:sim", "OPENBLAS_NUM_THREADS": "1"}
    return lambda source: box.python(PRELUDE + textwrap.dedent(source), **env)


def test_outside_snugalloc_it_changes_nothing_and_says_so_if_chosen(check):
    check("""
        own = CuMemAllocator.get_instance
        register()
        register()
        assert CuMemAllocator.get_instance is own and "torch" not in sys.modules
        snugalloc._native.configure("")  # This fails once the allocator has started.
        choose("snugalloc")
        CuMemAllocator.get_instance()
        with raises(snugalloc.InstallError, "snugalloc run"):
            SleepModeBackendFactory.snugalloc()
        sys.modules["vllm.device_allocator.sleep_mode_backend"] = None  # As in older releases.
        register()
    """)


def test_another_back_end_keeps_vllms_own_allocator(check):
    check("""
        snugalloc.install()
        register()
        choose("cumem")
        assert type(CuMemAllocator.get_instance()) is CuMemAllocator
    """)


def test_both_levels_of_sleep_and_waking_by_parts(check):
    check("""
        snugalloc.install()
        register()
        choose("snugalloc")
        from torch import Tensor
        allocator = CuMemAllocator.get_instance()
        SleepModeBackendFactory.snugalloc()
        with allocator.use_memory_pool("weights"):
            parameter, scale = Tensor(512, 1), Tensor(1024, 2)
            with allocator.use_memory_pool("runtime"):
                table = Tensor(2048, 3)
        with allocator.use_memory_pool("kv_cache"):
            cache = Tensor(4096, 4)

        allocator.sleep(("weights", "runtime"))
        assert snugalloc.stats().all.held.current == 0 and allocator.get_current_usage() == 7680
        allocator.wake_up(["weights"])
        assert live() == 3584 and parameter.holds(1) and scale.holds(2) and table.holds(3)
        allocator.wake_up()
        assert not cache.holds(4)

        allocator.discard("kv_cache")
        assert live() == 3584
        allocator.sleep(("weights", "runtime"), {parameter.data_ptr(), table.data_ptr()})
        allocator.wake_up(["kv_cache"])
        assert live() == 6144
        allocator.release_pools()
        allocator.wake_up()
        assert not parameter.holds(1) and scale.holds(2) and table.holds(3)
    """)


def test_a_refused_sleep_drops_nothing(check):
    check("""
        from snugalloc import _native
        from snugalloc._sleep.vllm_allocator import Allocator
        from torch import Tensor
        allocator = Allocator()
        with allocator.use_memory_pool("weights"):
            parameter = Tensor(512, 1)
        with allocator.use_memory_pool("kv_cache"):
            cache = Tensor(4096, 4)
        begin = _native.begin_sleep
        _native.begin_sleep = lambda tag: begin(tag.replace("kv_cache", "refused"))
        with raises(ValueError, "refused"):
            allocator.sleep("weights", {parameter.data_ptr()})
        assert live() == 4608 and parameter.holds(1) and cache.holds(4)
    """)
