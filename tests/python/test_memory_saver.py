"""The stand-in for torch_memory_saver, on the model GPU."""

import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

ON = "backend:sim,torch_memory_saver:on"
EVERYTHING = {"TMS_INIT_ENABLE": "1", "TMS_INIT_ENABLE_CPU_BACKUP": "1"}
PRELUDE = """
import ctypes, os, threading
from pathlib import Path
from unittest import TestCase
import snugalloc
from snugalloc import _native
from torch import Tensor
from torch_memory_saver import torch_memory_saver as saver
MIB = 1 << 20
PATTERN = range(251)
raises = TestCase().assertRaisesRegex
held = lambda kind="device": snugalloc.stats(kind=kind).all.held.current
live = lambda: snugalloc.stats().all.live.current
"""
WHICH = "import torch_memory_saver as t; print(t.TorchMemorySaver.__module__.split('.')[0])"


@pytest.fixture(autouse=True)
def _fakes(box):
    shutil.copytree(Path(__file__).parent / "sleep_fakes", box.folder, dirs_exist_ok=True)
    box.env["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture
def check(box, package):
    """Runs source that asserts, as a child of a program that has opted in."""

    def run(source, **env):
        path = f"{package / '_boot'}:{box.env['PYTHONPATH']}"
        options = {"SNUGALLOC_CONF": ON, "PYTHONPATH": path} | env
        return box.python(PRELUDE + textwrap.dedent(source), **options)

    return run


def test_the_import_gives_the_stand_in_only_with_the_setting_and_in_children_too(box):
    box.write("torch_memory_saver/__init__.py", "class TorchMemorySaver: pass")
    source = f"""
        import os, subprocess, sys, snugalloc
        snugalloc.install(os.environ["SETTINGS"])
        subprocess.run([sys.executable, "-c", {WHICH!r}], check=True)
        {WHICH}
    """
    assert box.python(source, SETTINGS=ON).stdout == "snugalloc\n" * 2
    assert box.python(source, SETTINGS="").stdout == "torch_memory_saver\n" * 2
    late = f"import torch_memory_saver, snugalloc; snugalloc.install({ON!r})"
    assert "has been imported already" in box.python(late, status=1).stderr


def test_each_kind_of_backup_brings_the_contents_back_and_then_goes(check):
    check("""
        os.environ["TMS_DISK_BACKUP_CHUNK_MB"] = "1"
        saver.set_disk_backup_dir("disk")
        kinds = [
            {"enable_cpu_backup": True},
            {"enable_cpu_backup": True, "cpu_backup_backend": "mmap"},
            {"enable_disk_backup": True},
        ]
        kept = []
        for kind in kinds:
            with saver.region(**kind):
                kept += [Tensor(size, PATTERN) for size in (7, 3 * MIB + 5)]
        with saver.region():
            dropped = Tensor(MIB, 9)
        saver.pause()
        saver.pause()
        assert held() == 0 and held("pinned") > 0 and len(os.listdir("disk")) == 2
        assert [saver.get_cpu_backup(each) is None for each in kept] == [False] * 4 + [True] * 2
        with raises(ValueError, "no backup"):
            saver.get_cpu_backup(dropped)
        del kept[2]
        saver.resume()
        assert held("pinned") == 0 and not os.listdir("disk")
        assert saver.get_cpu_backup(kept[0]) is None
        assert all(each.holds(PATTERN) for each in kept) and not dropped.holds(9)
    """)


def test_regions_nest_and_pause_by_tag(check):
    check("""
        with saver.region("outer"):
            a = Tensor(512, 1)
            with saver.region("inner"):
                b = Tensor(1024, 1)
            with saver.disable():
                c = Tensor(2048, 1)
            d = Tensor(4096, 1)
        e = Tensor(8192, 1)
        saver.pause("never used")
        saver.pause("outer")
        assert live() == 1024 + 2048 + 8192
        with raises(ValueError, "asleep"), saver.region("outer"):
            Tensor(1, 1)
        saver.pause()
        saver.resume("outer")
        assert live() == 512 + 2048 + 4096 + 8192
    """)


def test_backups_can_be_read_retained_and_outlived(check):
    check("""
        with saver.region(enable_cpu_backup=True):
            whole = Tensor(1024, PATTERN)
        part = Tensor(16, 0)
        part.data_ptr = lambda: whole.buffer.address + 100
        saver.pause()
        assert saver.get_cpu_backup(part).tolist() == list(range(100, 116))
        saver.get_cpu_backup(whole)[:] = 0
        view = saver.get_cpu_backup(whole, zero_copy=True)
        saver.resume()
        assert whole.holds(PATTERN) and saver.get_cpu_backup(whole) is not None
        whole.fill(5)
        saver.retain_cpu_backup = False
        saver.pause()
        saver.resume()
        assert saver.get_cpu_backup(whole) is None and held("pinned") > 0
        assert set(view.tolist()) == {5}

        saver.retain_cpu_backup = True
        saver.pause()
        saver.resume()
        address = whole.data_ptr()
        del whole
        snugalloc.clear_cache()
        with saver.region(enable_cpu_backup=True):
            successor = Tensor(1024, 6)
        assert successor.data_ptr() == address and saver.get_cpu_backup(successor) is None
    """, TMS_RETAIN_CPU_BACKUP="1")  # fmt: skip


def test_the_variables_cover_every_thread_until_it_declines(check):
    source = """
        kept = [Tensor(512, 1)]
        thread = threading.Thread(target=lambda: kept.append(Tensor(1024, 1)))
        thread.start()
        thread.join()
        snugalloc.Buffer(64 * MIB)
        library = saver._ensure_initialized()._binary_wrapper.cdll
        assert library.tms_get_interesting_region() and library.tms_get_current_tag() == b"default"
        library.tms_set_interesting_region(False)
        declined = Tensor(2048, 1)
        library.tms_set_interesting_region(True)
        kept.append(Tensor(4096, 1))
        with raises(RuntimeError, "from inside"), saver.region():
            library.tms_set_interesting_region(False)
        with raises(ValueError, "TMS_INIT_ENABLE"):
            saver.hook_mode = "torch"
        before = held()
        saver.pause()
        with saver.disable():
            assert Tensor(8192, 2).holds(2)
        assert live() == 2048 and held() < 64 * MIB
        saver.resume()
        assert held() >= before and all(each.holds(1) for each in kept)
    """
    check(source, **EVERYTHING)


def test_a_pause_or_a_resume_that_fails_loses_nothing(check):
    check("""
        with saver.region("scratch"):
            scratch = Tensor(MIB, 1)
        with saver.region(enable_cpu_backup=True):
            on_cpu = Tensor(3 * MIB, PATTERN)
        with saver.region("file", enable_disk_backup=True):
            on_disk = Tensor(MIB, PATTERN)
        Path("disk").touch()
        with raises(OSError, "disk"):
            saver.pause()
        assert scratch.holds(1) and on_cpu.holds(PATTERN) and on_disk.holds(PATTERN)
        Path("disk").unlink()

        saver.pause()
        snugalloc.set_hard_limit(2 * MIB)
        with raises(MemoryError, "out of memory"):
            saver.resume("default")
        snugalloc.set_hard_limit(None)
        if os.fork() == 0:
            raise SystemExit
        os.wait()
        (file,) = Path("disk").iterdir()
        saved = file.read_bytes()
        file.write_bytes(saved[:-1])
        with raises(snugalloc.Error, "cut short"):
            saver.resume("file")
        assert live() == 0
        file.write_bytes(saved)
        saver.resume()
        assert on_cpu.holds(PATTERN) and on_disk.holds(PATTERN)
    """, TMS_DISK_BACKUP_DIR="disk")  # fmt: skip


def test_while_buffers_are_copied_they_may_be_freed_but_not_replaced(check):
    check("""
        with saver.region(enable_cpu_backup=True):
            kept = [Tensor(512, 1) for _ in range(3)]

        def meddle(*arguments):
            _native.copy = copy
            kept.pop()
            with raises(ValueError, "asleep"), saver.region(enable_cpu_backup=True):
                Tensor(512, 2)
            copy(*arguments)

        for step in (saver.pause, saver.resume):
            copy, _native.copy = _native.copy, meddle
            step()
        assert len(kept) == 1 and kept[0].holds(1)
    """)


def test_an_interrupt_in_any_step_leaves_no_wrong_contents(check):
    check("""
        def interrupt(name):
            real = getattr(_native, name)
            def call(*arguments):
                setattr(_native, name, real)
                real(*arguments)
                raise KeyboardInterrupt
            setattr(_native, name, call)

        with saver.region(enable_cpu_backup=True):
            kept = Tensor(MIB, 0)
        for value, name in enumerate(["begin_sleep", "copy", "sleep", "begin_wake", "wake"]):
            interrupt(name)
            with raises(KeyboardInterrupt, ""):
                saver.pause()
                saver.resume()
            if name == "begin_wake":
                saver.resume()
            assert kept.holds(value) and live() == MIB, name
            kept.fill(value + 1)
            saver.pause()
            saver.resume()

        with saver.region("dropped"):
            dropped = Tensor(MIB, 1)
        interrupt("sleep")
        with raises(KeyboardInterrupt, ""):
            saver.pause("dropped")
        assert live() == MIB
    """)


def test_a_second_pause_takes_the_pools_that_have_come_since(check):
    check("""
        def in_a_new_pool(value):
            with saver.region(enable_cpu_backup=True):
                _native.use_pool(_native.create_pool("default (backup: pinned)"))
                return Tensor(MIB, value)

        first = in_a_new_pool(1)
        saver.pause()
        second = in_a_new_pool(2)
        saver.pause()
        assert held() == 0
        saver.resume()
        assert first.holds(1) and second.holds(2)
    """)


def test_a_backup_covers_what_a_graph_has_freed(check):
    check("""
        with saver.region(enable_cpu_backup=True):
            _native.use_pool(pool := _native.create_pool("default (backup: pinned)"))
            _native.begin_capture(pool, 0), _native.end_capture(pool, 0)
            address = Tensor(4 * MIB, 7).data_ptr()
            saver.pause()
            saver.resume()
            again = Tensor.__new__(Tensor)
            again.buffer, again.nbytes = snugalloc.Buffer(4 * MIB), 4 * MIB
        assert again.data_ptr() == address and again.holds(7)
    """)


def test_the_margin_keeps_the_cache_out_and_can_be_lifted(check):
    check("""
        margin = _native.device_memory(0)[0] - 8 * MIB
        snugalloc.set_memory_limit(64 * MIB)
        snugalloc.Buffer(32 * MIB)
        saver.memory_margin_bytes = margin
        assert held() <= 8 * MIB
        saver.memory_margin_bytes = 0
        assert snugalloc.set_memory_limit(None) == 64 * MIB
    """)


def test_what_cannot_be_honoured_is_refused(check):
    source = """
        with raises(ValueError, "not on both"), saver.region("a", True, True): pass
        with raises(ValueError, "needs enable_cpu"), saver.region(cpu_backup_backend="mmap"): pass
        with raises(ValueError, "'pinned' or 'mmap'"), saver.region("a", True, False, "x"): pass
        with raises(snugalloc.InstallError, "allocator is 'native'"), saver.region(): pass
        assert saver._impl is None
    """
    check(source, FAKE_ALLOCATOR="native")


def test_launchers_find_a_library_to_preload_with_the_c_functions(check, package):
    library = package / "_sleep" / "torch_memory_saver_hook_mode_preload.abi3.so"
    source = f"""
        import torch_memory_saver
        assert Path(torch_memory_saver.__file__).parents[1] / {library.name!r} == Path("{library}")
        with torch_memory_saver.configure_subprocess():
            assert os.environ["LD_PRELOAD"] == "{library}:{library}"
        assert os.environ["LD_PRELOAD"] == "{library}"
        kept, c = Tensor(512, 1), ctypes.CDLL(None)
        assert c.tms_pause(b"other") == 0 and live() == 512
        assert c.tms_pause(None) == 0 and live() == 0
        snugalloc.set_hard_limit(0)
        assert c.tms_resume(None) != 0
        snugalloc.set_hard_limit(None)
        assert c.tms_resume(None) == 0 and kept.holds(1)
    """
    assert "OutOfMemoryError" in check(source, LD_PRELOAD=str(library), **EVERYTHING).stderr
    env = {"LD_PRELOAD": str(library), "LD_BIND_NOW": "1"}
    assert subprocess.run(["/bin/true"], env=env, capture_output=True, check=True).stderr == b""


def test_the_real_library_is_told_to_leave_allocations_alone(check, box):
    source = '#include <stdio.h>\nvoid tms_set_interesting_region(int on) { printf("%d", on); }'
    box.execute("cc", "-shared", "-fPIC", "-o", "real.so", box.write("real.c", source))
    assert check("Tensor(1, 1)", LD_PRELOAD="./real.so", **EVERYTHING).stdout == "0"
