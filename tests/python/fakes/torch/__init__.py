"""What the loader asks of PyTorch. It must not ask whether CUDA is available, which starts it."""

import os
from types import SimpleNamespace

__version__ = os.environ.get("FAKE_VERSION", "2.11.0+cu130")
version = SimpleNamespace(
    cuda=os.environ.get("FAKE_CUDA", "13.0"), hip=os.environ.get("FAKE_HIP"), git_version="abc"
)


class MemPool:
    def __init__(self, allocator=None, use_on_oom=False):
        self.use_on_oom = use_on_oom


cuda = SimpleNamespace(
    is_initialized=lambda: "FAKE_STARTED" in os.environ, MemPool=MemPool, _lazy_call=[].append
)


def compiled_with_cxx11_abi():
    return True
