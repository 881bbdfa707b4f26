from types import SimpleNamespace

from .cudadrv.driver import driver


class HostOnlyCUDAMemoryManager:
    def __init__(self, context):
        self.context = context

    def initialize(self):
        pass


class MemoryPointer:
    def __init__(self, context, pointer, size, owner):
        self.device_ctypes_pointer, self.size, self.owner = pointer, size, owner


class Context:
    def __init__(self):
        self.device = SimpleNamespace(id=0, primary_context=self)
        self.memory_manager = managers[-1](context=self)


managers = [HostOnlyCUDAMemoryManager]
set_memory_manager = managers.append


def start():
    context = Context()
    driver.devices[0] = context.device
    context.memory_manager.initialize()
    return context
