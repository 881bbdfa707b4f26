"""What the adapter uses of Numba."""

from types import SimpleNamespace

config = SimpleNamespace(ENABLE_CUDASIM=False)
