"""JAX under `snugalloc run`, which reaches it through the driver hooks."""

import importlib.util
import os

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="no JAX")
MIB = 1 << 20

# Whole numbers, so that no choice of kernel can change the result.
RESULT = r"""
import hashlib, json, time
import jax, jax.numpy as jnp, numpy

assert jax.default_backend() == "gpu"

def result():
    step = jax.jit(lambda x: (jnp.cumsum(x, axis=1) + x.T) % 251)
    x = jnp.asarray(numpy.random.default_rng(0).integers(251, size=(2048, 2048), dtype="int32"))
    for _ in range(50):  # Each frees the last one's input while its work may still be queued.
        x = step(x)
    return hashlib.sha256(numpy.asarray(x)).hexdigest()
"""

ON_THE_HEAP = r"""
import snugalloc

def live():
    return snugalloc.stats().all.live.current

jnp.ones(1).block_until_ready()
facts = {"held_at_first": snugalloc.stats().all.held.peak}
before = live()
array = jnp.ones(256 << 20, jnp.uint8).block_until_ready()
facts["grown"] = live() - before
del array
deadline = time.monotonic() + 5  # One of JAX's own threads may be the last to let go.
while live() - before >= 1 << 20 and time.monotonic() < deadline:
    time.sleep(0.01)
facts["left"] = live() - before
print(json.dumps(facts | {"result": result()}))
"""

IN_TURN = r"""
import json
import torch, cupy, jax, jax.numpy as jnp, snugalloc

GIB = 1 << 30
assert jax.default_backend() == "gpu"
count = -(-torch.cuda.mem_get_info()[1] * 7 // 10 // GIB)
makers = [
    lambda value: torch.full((GIB // 4,), value, dtype=torch.int32, device="cuda"),
    lambda value: jnp.full(GIB // 4, value, jnp.int32),
    lambda value: cupy.full(GIB // 4, value, cupy.int32),
]
right = []
for turn, make in enumerate(makers * 2):
    values = range(1000 * turn, 1000 * turn + count)
    arrays = [make(value) for value in values]
    right.append([(int(a[0]), int(a[-1])) for a in arrays] == [(v, v) for v in values])
    del arrays
added = snugalloc.stats().all.live.added
print(json.dumps({"right": right, "turns_on_the_heap": added // (count * GIB)}))
"""


@pytest.fixture(scope="module", autouse=True)
def _no_settings_of_the_users():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("XLA_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def ours(run_script):
    return run_script(RESULT + ON_THE_HEAP)


def test_arrays_come_from_snugalloc_and_go_back(ours):
    assert ours["grown"] == pytest.approx(256 * MIB, abs=MIB)
    assert ours["left"] < MIB


def test_nothing_is_preallocated(ours):
    assert 0 < ours["held_at_first"] < 256 * MIB


def test_the_result_is_that_of_jaxs_own_allocator(ours, run_script):
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    native = run_script(RESULT + "print(json.dumps(result()))", on="native", env=env)
    assert ours["result"] == native


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "cupy"))), reason="no PyTorch or no CuPy"
)
class TestWholeCard:
    def test_pytorch_jax_and_cupy_each_use_most_of_it_in_turn(self, run_script):
        assert run_script(IN_TURN) == {"right": [True] * 6, "turns_on_the_heap": 6}
