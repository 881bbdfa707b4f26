"""Tensors sent to other processes."""

import ctypes
import os
from pathlib import Path

import torch
import torch.multiprocessing as multiprocessing
from checks import MIB, all_equal, check, digest, gpu_bytes, main

PR_SET_DUMPABLE = 4
NOBODY = 65534


def serve(connection):
    """Runs each function that it is sent, with a dictionary to keep things in."""
    kept = {}
    while True:
        try:
            function, *arguments = connection.recv()
            connection.send(function(kept, *arguments))
        except EOFError:
            return
        except Exception as error:
            connection.send(f"{type(error).__name__}: {error}")
        arguments = None


def keep(kept, tensors):
    kept["tensors"] = tensors
    return [digest(tensor) for tensor in tensors]


def add_one(kept):
    for tensor in kept["tensors"]:
        tensor += 1
    return [digest(tensor) for tensor in kept["tensors"]]


def drop(kept):
    kept.clear()


def give_up_tracing(_):
    """From here on, the kernel lets this process take nothing out of an undumpable one."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capset(header, none) == 0
    try:
        Path(f"/proc/{os.getppid()}/fd/0").readlink()
    except PermissionError:
        return True
    return False


def become_nobody(_):
    torch.zeros(1, device="cuda")
    os.seteuid(NOBODY)


def open_ticket(_, handle):
    # Without the event, which CUDA itself would refuse first.
    return torch.UntypedStorage._new_shared_cuda(*handle[:-1], False).nbytes()


class Child:
    def __init__(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def __call__(self, *call):
        self.connection.send(call)
        return self.connection.recv()


@check
def both_see_each_others_writes():
    holes = [gpu_bytes(64 * MIB) for _ in range(8)]
    del holes[::2]
    whole = torch.arange(1000.0, device="cuda")
    tensors = [gpu_bytes(200 * MIB, 1), gpu_bytes(300 * MIB, 2), whole[100:200]]
    tensors += [torch.full((9,), float(value), device="cuda") for value in range(50)]
    seen = [child(keep, tensors), child(add_one), [digest(tensor) for tensor in tensors]]
    child(drop)
    return seen


@check
def without_the_right_to_trace():
    assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
    denied = child(give_up_tracing)
    torch.cuda.ipc_collect()
    before = torch.cuda.memory_allocated()
    first = child(keep, [gpu_bytes(64 * MIB, 5)])
    torch.cuda.empty_cache()
    other = gpu_bytes(64 * MIB, 9)
    torch.cuda.synchronize()
    second = child(add_one)
    intact = all_equal(other, 9)
    del other
    child(drop)
    torch.cuda.ipc_collect()
    return [denied, first, second, intact, torch.cuda.memory_allocated() - before]


@check
def another_user():
    if stranger is None:
        return None
    stranger(become_nobody)
    tensor = gpu_bytes(MIB, 1)
    return stranger(open_ticket, tensor.untyped_storage()._share_cuda_())


if __name__ == "__main__":
    child = Child()
    stranger = Child() if os.geteuid() == 0 else None
    main()
