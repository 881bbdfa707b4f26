"""Statistics, limits and errors."""

import pickle

import pytest

MIB = 1 << 20


def test_the_figures_follow_a_buffer(snug):
    before = snug.stats()
    buffer = snug.Buffer(8 * MIB + 1)
    assert snug.active_memory() == 8 * MIB + 512
    now = snug.stats()
    assert (now.large.live.current, now.small.live.current) == (8 * MIB + 1, 0)
    assert (now.all.buffers.current, now.allocations) == (1, before.allocations + 1)
    assert now.all.held.current == now.all.active.current + now.cached_bytes

    del buffer
    assert snug.stats().frees == before.frees + 1
    assert (snug.active_memory(), snug.peak_memory()) == (0, 8 * MIB + 512)
    assert snug.cache_memory() > 8 * MIB
    snug.clear_cache()
    snug.reset_peak()
    assert (snug.cache_memory(), snug.peak_memory()) == (0, 0)


def test_memory_that_waits_for_a_gpu_counts_as_cache(box):
    source = """
        import snugalloc as s
        s.Buffer(8 << 20)
        print(s.active_memory(), s.cache_memory() >= 8 << 20)
        s.set_cache_limit(0)
        print(s.cache_memory())
        s.Buffer(8 << 20)
        print(s.cache_memory())
    """
    assert box.python(source, SNUGALLOC_CONF="backend:sim").stdout == "0 True\n0\n0\n"


def test_each_kind_has_its_own_heap(snug):
    pinned = snug.Buffer(1000, kind="pinned")
    assert snug.stats(kind="pinned").all.live.current == pinned.size
    assert snug.stats().all.live.current == 0


@pytest.mark.parametrize(
    "name", ["hard_limit", "memory_limit", "cache_limit", "release_threshold", "wired_limit"]
)
def test_setters_return_the_old_value(snug, name):
    setter = getattr(snug, f"set_{name}")
    old = setter(64 * MIB)
    assert setter(None) == 64 * MIB
    assert setter(old) is None


def test_lowering_the_cache_limit_releases_at_once(snug):
    snug.Buffer(16 * MIB)
    assert snug.cache_memory() >= 16 * MIB
    old = snug.set_cache_limit(0)
    assert snug.cache_memory() == 0
    snug.set_cache_limit(old)


def test_out_of_memory_is_a_memory_error_and_the_next_call_works(snug):
    old = snug.set_hard_limit(8 * MIB)
    try:
        with pytest.raises(MemoryError, match=r"requested 9\.00 MiB") as caught:
            snug.Buffer(9 * MIB)
        assert type(pickle.loads(pickle.dumps(caught.value))) is snug.OutOfMemoryError
        assert snug.Buffer(4 * MIB).address != 0
    finally:
        snug.set_hard_limit(old)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.stats(7), ValueError, "device 7"),
        (lambda s: s.stats(-1), ValueError, "device must be from 0"),
        (lambda s: s.stats("0"), TypeError, "device must be an integer"),
        (lambda s: s.clear_cache(kind="gpu"), ValueError, "kind must be"),
        (lambda s: s.set_hard_limit(1.5), TypeError, "limit must be an integer"),
        (lambda s: s.set_hard_limit(-1), ValueError, "limit must be from 0"),
        (lambda s: s.install(5), TypeError, "settings must be a string"),
        (lambda s: s.install("hard_limt:1G"), ValueError, "hard_limit"),
        (lambda s: s.sleep(""), ValueError, "tag must not be empty"),
        (lambda s: s.wake("a\0b"), ValueError, "null character"),
    ],
)
def test_bad_input_names_its_cause(snug, call, error, message):
    with pytest.raises(error, match=message):
        call(snug)


def test_a_missing_backend_is_unavailable(box):
    done = box.python(
        "import snugalloc; snugalloc.stats()", SNUGALLOC_CONF="backend:cdua", status=1
    )
    assert "snugalloc.UnavailableError: there is no backend" in done.stderr


def test_threads_that_are_still_allocating_do_not_spoil_the_exit(box):
    source = """
        import threading, snugalloc
        running = threading.Barrier(5)
        def work():
            running.wait()
            while True:
                snugalloc.Buffer(1 << 20).__dlpack__()
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        running.wait()
        kept = [snugalloc.Buffer(100) for _ in range(1000)]
    """
    for _ in range(3):
        assert box.python(source).stderr == ""


def test_the_stub_lists_what_the_extension_has(package):
    import ast

    from snugalloc import _native

    nodes = ast.parse((package / "_native.pyi").read_text()).body
    names = {node.name for node in nodes if hasattr(node, "name")}
    names |= {node.target.id for node in nodes if isinstance(node, ast.AnnAssign)}
    assert {n for n in names if n[0] != "_"} == {n for n in dir(_native) if n[0] != "_"}
