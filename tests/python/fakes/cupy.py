"""What the adapter uses of CuPy."""

from types import SimpleNamespace

allocators = []
device = 0


class OutOfMemoryError(MemoryError):
    pass


class Graph:
    __slots__ = ("graphExec",)

    def launch(self):
        print("launch", self.graphExec)


class Stream:
    ptr = 0
    device_id = -1

    def begin_capture(self, mode=None):
        self.mode = mode
        if mode == "bad":
            raise RuntimeError(mode)

    def end_capture(self):
        if self.mode == "spoilt":
            raise RuntimeError(self.mode)
        graph = Graph()
        graph.graphExec = 5
        return graph


cuda = SimpleNamespace(
    Graph=Graph,
    MemoryPool=object,
    PinnedMemoryPool=object,
    Stream=Stream,
    MemoryPointer=lambda memory, offset: SimpleNamespace(mem=memory),
    PinnedMemoryPointer=lambda memory, offset: SimpleNamespace(mem=memory),
    UnownedMemory=lambda address, size, owner, device: owner,
    get_current_stream=Stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(is_hip=False, getDevice=lambda: device),
    set_allocator=allocators.append,
    set_pinned_memory_allocator=allocators.append,
)


def get_default_memory_pool():
    return globals()["_default_memory_pool"]


def get_default_pinned_memory_pool():
    return globals()["_default_pinned_memory_pool"]
