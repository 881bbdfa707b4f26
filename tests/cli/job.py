"""A job on the library. It runs each line of its input, and answers with a line."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

library = ctypes.CDLL(sys.argv[1])
library.snug_last_error.restype = c_char_p


class PoolOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("tag", c_char_p), ("rest", c_uint64 * 5))


def call(name, *arguments):
    if getattr(library, f"snug_{name}")(*arguments) != 0:
        raise RuntimeError(library.snug_last_error())


class Allocator:
    def __init__(self, settings="backend:host,neighbours:on"):
        self.handle = c_void_p()
        call("create", settings.encode(), byref(self.handle))

    def allocate(self, mib, device=0):
        pointer = c_void_p()
        call("malloc", self.handle, c_size_t(mib << 20), device, None, byref(pointer))
        return pointer

    def free(self, pointer):
        call("free", self.handle, pointer, None)

    def use_tag(self, tag):
        pool = c_uint64()
        options = PoolOptions(ctypes.sizeof(PoolOptions), tag)
        call("create_pool", self.handle, byref(options), byref(pool))
        call("use_pool", self.handle, pool, None)

    def sleep(self, tag):
        call("sleep", self.handle, tag, 0)


for line in sys.stdin:
    exec(line)
    print("done", flush=True)
