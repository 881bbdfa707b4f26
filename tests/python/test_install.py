"""The import hooks and the adapters' logic, with small stand-ins for the frameworks."""

import shutil
import sys
from pathlib import Path

import pytest

FAKES = Path(__file__).parent / "fakes"
# The model GPU stands in for CUDA.
ON_SIM = """
        import gc, pickle, pytest, snugalloc
        from snugalloc import _native
        _native.backend = lambda: "cuda"
        live = lambda kind="device": snugalloc.stats(kind=kind).all.live.current
"""


@pytest.fixture(autouse=True)
def _fakes(box):
    shutil.copytree(FAKES, box.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "source",
    [
        "import snugalloc; snugalloc.install(); import cupy",
        "import cupy, snugalloc; snugalloc.install(); snugalloc.install()",
        "import snugalloc, importlib.util as u; snugalloc.install(); u.find_spec('cupy')",
    ],
)
def test_a_framework_is_adapted_once_whenever_it_is_imported(box, source):
    source += "\nimport cupy; print(len(cupy.allocators), type(cupy.__spec__.loader).__name__)"
    assert box.python(source).stdout == box.run(source).stdout == "2 SourceFileLoader\n"


def test_a_missing_framework_stays_an_import_error(box):
    shutil.rmtree(box.folder / "numba" / "cuda")
    box.write("numba/__init__.py")
    assert "ModuleNotFoundError" in box.run("import numba.cuda", status=1).stderr


def test_install_covers_children_with_its_settings(box):
    box.write(
        "work.py",
        """
        def report():
            import cupy, snugalloc
            print(len(cupy.allocators), snugalloc.set_hard_limit(None))
        """,
    )
    source = """
        import multiprocessing, pytest, snugalloc, work
        if __name__ == "__main__":
            snugalloc.install("hard_limit:8MiB")
            snugalloc.stats()
            snugalloc.install("hard_limit:8MiB")
            with pytest.raises(ValueError, match="set up already"):
                snugalloc.install("hard_limit:9MiB")
            child = multiprocessing.get_context("spawn").Process(target=work.report)
            child.start()
            child.join()
    """
    assert box.python(source).stdout == f"2 {8 << 20}\n"


def test_a_python_that_the_package_does_not_fit_is_told_so(box, package):
    other = shutil.copytree(package, box.folder / "elsewhere" / "snugalloc")
    next(other.glob("_native.*.so")).rename(other / "_native.cpython-39-x86_64-linux-gnu.so")
    source = "print('started')\ntry: import cupy\nexcept ImportError: pass"
    command = (other / "bin" / "snugalloc", "run", sys.executable, "-c", source)
    done = box.execute(*command, PYTHONPATH=str(box.folder), status=1)
    assert done.stdout == "started\n"
    assert f"does not load in {sys.executable}" in done.stderr


def test_cuda_frameworks_refuse_another_backend(box):
    for source in ("import cupy; cupy.allocators[0](1)", "from numba import cuda; cuda.start()"):
        assert "needs snugalloc's cuda backend" in box.run(source, status=1).stderr


def test_cupy_memory_lives_with_its_pointer_and_garbage_is_collected_first(box):
    source = f"""{ON_SIM}
        import cupy
        device, pinned = cupy.allocators
        pointer = pinned(100)
        assert (live("pinned"), pointer.mem.size, int(pointer.mem) > 0) == (100, 100, True)

        gc.disable()
        cycle = [device(6 << 20)]
        cycle.append(cycle)
        del cycle
        pointer = device(7 << 20)
        assert (live(), live("pinned")) == (7 << 20, 0)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="snugalloc: .* live 7.00 MiB"):
            device(7 << 20)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="snugalloc run --spill"):
            device(7 << 20)
    """
    assert box.run(source, SNUGALLOC_CONF="backend:sim,hard_limit:8MiB").stderr == ""


def test_case_29_cupys_default_pools_act_on_the_heaps(box):
    source = f"""{ON_SIM}
        import cupy
        pool, pinned = cupy.get_default_memory_pool(), cupy.get_default_pinned_memory_pool()
        assert pool.get_limit() == 64 << 20
        array = pool.malloc(40 << 20)
        assert (pool.used_bytes(), pool.free_bytes(), pool.n_free_blocks()) == (40 << 20, 0, 0)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            pool.malloc(40 << 20)

        other = snugalloc.Buffer(50 << 20, "uint8")
        assert (pool.used_bytes(), pool.total_bytes()) == (40 << 20, 40 << 20)
        del other

        pool.set_limit(size=16 << 20)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            pool.malloc(8 << 20)
        del array
        pool.malloc(16 << 20)
        assert pool.total_bytes() <= 16 << 20
        for wrong in (dict(size=-1), dict(fraction=2), dict(size=1, fraction=1)):
            with pytest.raises(ValueError, match="limit"):
                pool.set_limit(**wrong)
        pool.set_limit(size=0)
        pool.malloc(90 << 20), pinned.malloc(100)

        assert pool.free_bytes() == pool.total_bytes() >= 90 << 20
        assert pool.n_free_blocks() > 0 and pinned.n_free_blocks() == 1
        pool.free_all_blocks(), pinned.free_all_blocks()
        assert pool.total_bytes() == pinned.n_free_blocks() == 0
    """
    env = {"SNUGALLOC_CONF": "backend:sim,hard_limit:100MiB", "CUPY_GPU_MEMORY_LIMIT": "67108864"}
    assert box.run(source, **env).stderr == ""


def test_cupys_pool_counts_what_has_spilled(box):
    source = f"""{ON_SIM}
        import cupy
        pool = cupy.get_default_memory_pool()
        array = pool.malloc(96 << 20)
        assert (pool.free_bytes(), pool.n_free_blocks(), pool.total_bytes()) == (0, 0, 96 << 20)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="Raise the spill setting"):
            pool.malloc(96 << 20)
    """
    box.run(source, SNUGALLOC_CONF="backend:sim,hard_limit:64MiB,spill:64MiB")


def test_case_26_each_device_that_cupy_uses_is_opened_to_the_others(box):
    source = f"""{ON_SIM}
        import cupy
        granted = set()
        _native.grant_peer_access = lambda *pair: granted.add(pair)
        real = _native.Allocation
        _native.Allocation = lambda kind, size, _, *rest: real(kind, size, 0, *rest)
        for cupy.device in (2, 0):
            cupy.allocators[0](1)
        print(sorted(granted))
    """
    assert box.run(source, SNUGALLOC_CONF="backend:sim").stdout == "[(0, 2), (2, 0)]\n"


def test_a_cupy_graph_keeps_its_pool_and_a_failed_capture_does_not(box):
    source = f"""{ON_SIM}
        import cupy
        def log(name):
            real = getattr(_native, name)
            setattr(_native, name, lambda *args: (print(name), real(*args))[1])
        for name in ("begin_capture", "end_capture", "release_pool"):
            log(name)

        stream = cupy.cuda.Stream()
        stream.begin_capture()
        graph = stream.end_capture()
        assert isinstance(graph, cupy.cuda.Graph) and graph.graphExec == 5
        launch = graph.launch
        del graph
        launch()
        del launch
        with pytest.raises(RuntimeError):
            stream.begin_capture(mode="bad")
        stream.begin_capture(mode="spoilt")
        with pytest.raises(RuntimeError):
            stream.end_capture()
        cupy.cuda.Stream().begin_capture()
    """
    failed = ["begin_capture", "end_capture", "release_pool"]
    wanted = ["begin_capture", "end_capture", "launch 5", "release_pool", *failed * 3]
    assert box.run(source, SNUGALLOC_CONF="backend:sim").stdout.splitlines() == wanted


def test_numba_memory_lives_with_its_pointer(box):
    source = f"""{ON_SIM}
        from numba import cuda
        manager = cuda.start().memory_manager
        assert type(manager) is snugalloc._numba_memory_manager
        pointer = manager.memalloc(5000)
        print(live())
        del pointer
        print(live())
    """
    assert box.run(source, SNUGALLOC_CONF="backend:sim").stdout == "5000\n0\n"


def test_a_numba_handle_of_a_view_survives_pickling(box):
    source = f"""{ON_SIM}
        from numba import cuda
        context = cuda.start()
        view = context.memory_manager.memalloc(5000)
        view.device_ctypes_pointer.value += 8
        view.size = 16
        handle = context.memory_manager.get_ipc_handle(view)
        with pytest.raises(ValueError, match="the process that made it"):
            handle.open(context)
        received = pickle.loads(pickle.dumps(handle))
        opened = received.open(context)
        print(opened.size, opened.device_ctypes_pointer.value % 512)
        received.close()
        with pytest.raises(ValueError, match="not open"):
            received.close()
    """
    assert box.run(source, SNUGALLOC_CONF="backend:sim").stdout == "16 8\n"


def test_numba_with_a_context_is_refused(box):
    source = "from numba import cuda; cuda.start(); import snugalloc; snugalloc.install()"
    assert "made a CUDA context already" in box.python(source, status=1).stderr


def import_torch(box, driver=True, **env):
    """As a program does that can manage without PyTorch, and tries twice."""
    source = f"""
        import snugalloc
        from snugalloc import _cuda
        _cuda.has_driver = lambda: {driver}
        for _ in range(2):
            try:
                import torch
                print("imported")
            except ImportError:
                print("swallowed")
            except snugalloc.InstallError as error:
                print(str(error).splitlines()[0])
    """
    first, second = box.run(source, **env).stdout.splitlines()
    assert first == second
    return first


def test_torch_with_no_gpu_to_use_is_left_alone(box):
    assert import_torch(box, driver=False, CXX="absent") == "imported"
    assert import_torch(box, FAKE_CUDA="", CXX="absent") == "imported"


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"FAKE_VERSION": "2.7.1+cu128"}, "needs PyTorch 2.8 or later"),
        ({"FAKE_STARTED": "1"}, "already started CUDA"),
        ({"LD_PRELOAD": "torch_memory_saver_hook.so"}, "would pause nothing"),
        ({"FAKE_CUDA": "99.0"}, "headers of CUDA 99"),
        ({"CXX": "absent"}, "there is no compiler 'absent'"),
        ({"CXX": "false"}, "did not compile"),
    ],
)
def test_torch_never_falls_back_silently(box, env, message):
    box.write("nvidia/cu13/include/cuda_runtime_api.h", "#define CUDART_VERSION 13000")
    box.write("nvidia/cu13/include/crt/host_defines.h")
    for library in ("c10", "c10_cuda", "torch_cpu"):
        box.write(f"torch/lib/lib{library}.so")
    assert message in import_torch(box, **env)


@pytest.mark.parametrize(("release", "chosen"), [(29, False), (30, True), (100, True), (0, False)])
def test_a_pythons_own_cpp_library_comes_first_unless_it_is_too_old(tmp_path, release, chosen):
    from snugalloc._cxx import own_library

    (tmp_path / "lib").mkdir()
    library = tmp_path / "lib" / f"libstdc++.so.6.0.{release}"
    if release:
        library.touch()
        library.with_name("libstdc++.so.6").symlink_to(library)
    user = tmp_path / "user.so"
    user.write_bytes(b"GLIBCXX_3.4\0GLIBCXX_3.4.30\0GLIBCXX_3.4.9\0")
    assert own_library(tmp_path, user) == (library if chosen else None)
