"""Tagged pools, sleep and wake, on the model GPU."""

import textwrap

import pytest

PRELUDE = """
import threading
import numpy as np, pytest, snugalloc
from snugalloc import Buffer, _native, pool, pool_info
MIB = 1 << 20

def filled(size, value):
    buffer, staged = Buffer(size), Buffer(size, kind="pinned")
    np.asarray(staged)[:] = value
    _native.copy(buffer.address, staged.address, size, 0, 0)
    return buffer

def values(buffer):
    return np.unique(np.from_dlpack(buffer, device="cpu")).tolist()
"""


@pytest.fixture
def on_sim(box):
    def run(source):
        return box.python(PRELUDE + textwrap.dedent(source), SNUGALLOC_CONF="backend:sim").stdout

    return run


def test_pools_nest_and_belong_to_their_thread(on_sim):
    source = """
        kept = []
        with pool("outer"):
            kept.append(Buffer(512))
            with pytest.raises(KeyError), pool("inner"):
                kept.append(Buffer(1024))
                raise KeyError
            kept.append(Buffer(2048))
            other = threading.Thread(target=lambda: kept.append(Buffer(4096)))
            other.start()
            other.join()
        kept.append(Buffer(8192))
        with pool("inner"):
            kept.append(Buffer(16384))
        print(pool_info("outer").live_bytes, pool_info("inner").live_bytes, len(kept))
    """
    assert on_sim(source) == f"{512 + 2048} {1024 + 16384} 6\n"


def test_sleep_gives_back_the_pages_and_wake_the_contents(on_sim):
    source = """
        with pool("weights"):
            buffer = filled(8 * MIB, 7)
        for keep in (True, False):
            snugalloc.sleep("weights", keep_contents=keep)
            info = pool_info("weights")
            print(info.asleep, info.live_bytes // MIB, info.held_bytes, info.saved_bytes // MIB)
            snugalloc.wake("weights")
            assert not pool_info("weights").asleep
            assert not keep or values(buffer) == [7]
    """
    assert on_sim(source) == "True 8 0 8\nTrue 8 0 0\n"


def test_a_tag_that_was_never_used_is_an_error(on_sim):
    source = """
        with pytest.raises(ValueError, match="wieghts"):
            snugalloc.sleep("wieghts")
        print("refused")
    """
    assert on_sim(source) == "refused\n"


def test_a_wake_that_runs_out_of_memory_loses_nothing(on_sim):
    source = """
        with pool("weights"):
            buffer = filled(8 * MIB, 7)
        snugalloc.sleep("weights")
        snugalloc.set_hard_limit(4 * MIB)
        with pytest.raises(snugalloc.OutOfMemoryError):
            snugalloc.wake("weights")
        print(pool_info("weights").asleep)
        snugalloc.set_hard_limit(None)
        snugalloc.wake("weights")
        print(values(buffer))
    """
    assert on_sim(source) == "True\n[7]\n"
