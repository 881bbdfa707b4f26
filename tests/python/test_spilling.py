"""Spilling, on a model GPU that may hold 64 MiB."""

import textwrap

import pytest
from test_pools import PRELUDE

SETTINGS = "backend:sim,hard_limit:64MiB,spill:256MiB"


@pytest.fixture
def spilling(box):
    def run(source, *flags):
        return box.run(PRELUDE + textwrap.dedent(source), *flags, SNUGALLOC_CONF=SETTINGS)

    return run


def test_statistics_and_the_summary_show_what_was_spilled_and_moved(spilling):
    source = """
        first, second = filled(64 * MIB, 1), filled(32 * MIB, 2)
        before = snugalloc.stats()
        assert (before.all.held.current, before.spilled.current) == (64 * MIB, 32 * MIB)
        assert (before.moves, before.cached_bytes) == (0, 0)
        snugalloc.make_resident(second)
        after = snugalloc.stats()
        assert (after.moves, after.moves_timed_out) == (1, 0)
        assert (after.moved_in_bytes, after.moved_out_bytes) == (32 * MIB, 32 * MIB)
        assert (values(first), values(second)) == ([1], [2])
    """
    said = spilling(source, "--summary").stderr
    assert "spilling up to 256.00 MiB" in said
    assert "peak live 96.00 MiB, peak held 64.00 MiB (0.667x), peak spilled " in said
    assert "; 1 moves took 32.00 MiB to the host and 32.00 MiB back\n" in said


def test_make_resident_takes_any_frameworks_arrays(spilling):
    spilling("""
        from types import SimpleNamespace as Array
        buffers = [Buffer(32 * MIB) for _ in range(4)]
        tensor = Array(data_ptr=lambda: buffers[2].address + 512)
        other = Array(__cuda_array_interface__={"data": (buffers[3].address, False)})
        snugalloc.make_resident(each for each in (tensor, other, Buffer(0)))
        assert snugalloc.stats().moved_in_bytes == 64 * MIB
        snugalloc.make_resident([])

        for wrong in (5, "abc", [None], np.zeros(3)):
            with pytest.raises(TypeError, match="takes device arrays"):
                snugalloc.make_resident(wrong)
        for foreign in (Array(data_ptr=lambda: id(buffers)), Buffer(8, kind="pinned")):
            with pytest.raises(snugalloc.InvalidArgumentError):
                snugalloc.make_resident(foreign)
    """)


def test_a_pool_can_go_first(spilling):
    spilling("""
        ordinary = Buffer(32 * MIB)
        with pool("optimizer", spill="first"):
            state = Buffer(32 * MIB)
        late = Buffer(32 * MIB)
        snugalloc.make_resident(late)
        assert pool_info("optimizer").held_bytes == 0
    """)


def test_a_pool_can_stay_and_so_do_the_graphs_pools_made_in_it(spilling):
    spilling("""
        with pool("weights", spill="never"):
            weights = Buffer(48 * MIB)
            with pytest.raises(snugalloc.OutOfMemoryError, match="stays on the device"):
                Buffer(48 * MIB)
            _native.use_pool(_native.create_pool(None))
            with pytest.raises(snugalloc.OutOfMemoryError, match="stays on the device"):
                Buffer(48 * MIB)
        other = Buffer(48 * MIB)
        snugalloc.make_resident(other)
        assert pool_info("weights").held_bytes == 48 * MIB
    """)


def test_a_pools_choice_is_checked_and_needs_no_spilling(snug):
    with pytest.raises(ValueError, match="'never', 'first' or None"), snug.pool("a", spill="last"):
        pass
    with pytest.raises(TypeError, match="must be a string"), snug.pool("a", spill=True):
        pass
    with snug.pool("a", spill="first"):
        snug.make_resident(snug.Buffer(8))


def test_install_turns_it_on(box):
    source = f"""
        import snugalloc
        snugalloc.install("{SETTINGS}")
        kept = snugalloc.Buffer(96 << 20)
        print(snugalloc.stats().spilled.peak >> 20)
    """
    assert box.python(source).stdout == "32\n"
