"""CuPy or JAX with 1.5 GiB live, in whole numbers so that any kernel gives the same result."""

import json
import sys
import zlib

import numpy

library, allocator = sys.argv[1:]
if library == "jax":
    import jax
    import jax.numpy as xp

    assert jax.default_backend() == "gpu"
    compiled, to_host = jax.jit, numpy.asarray
else:
    import cupy as xp

    compiled, to_host = (lambda function: function), xp.asnumpy


@compiled
def mixed(array, neighbour):
    return (array * 7 + neighbour.T) % 251


start = numpy.random.default_rng(0).integers(251, size=(4096, 4096), dtype="int32")
arrays = [xp.asarray(start + numpy.int32(index)) for index in range(24)]
for _ in range(3):
    for index in range(len(arrays)):
        for _ in range(4):
            arrays[index] = mixed(arrays[index], arrays[index - 1])
facts = {"result": [zlib.crc32(numpy.ascontiguousarray(to_host(array))) for array in arrays]}

if allocator == "snugalloc":
    import snugalloc

    stats = snugalloc.stats()
    facts |= {"spilled": stats.spilled.peak, "held": stats.all.held.peak, "moves": stats.moves}
print(json.dumps(facts))
