"""A worker of bench/neighbours.py. Its arguments are the libraries to import first."""

import random
import sys
import time
from threading import Event, Thread

import torch
from neighbours_jobs import answering, gpt2_train, small_answering, small_training
from spilling_worker import JOBS, Answer, Runner, serve

JOBS |= {each.__name__: each for each in (gpt2_train, answering, small_answering, small_training)}
SECONDS_BETWEEN_TINY_ALLOCATIONS = 0.005


def device_bytes(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cuda")


class TinyAllocations(Thread):
    """Each tiny tensor is added to one that is kept, whose value shows that none went wrong."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.kept = torch.zeros(64, device="cuda")
        self.done = Event()
        self.times: list[float] = []

    def run(self) -> None:
        while not self.done.wait(SECONDS_BETWEEN_TINY_ALLOCATIONS):
            began = time.perf_counter()
            self.kept += torch.ones_like(self.kept)
            self.times.append((time.perf_counter() - began) * 1e3)

    def finish(self) -> Answer:
        has_lasted = self.is_alive()
        self.done.set()
        self.join()
        return {
            "allocations": len(self.times),
            "longest_ms": max(self.times, default=0),
            "intact": has_lasted and set(self.kept.tolist()) == {len(self.times)},
        }


class Neighbour(Runner):
    def __init__(self) -> None:
        super().__init__()
        self.tiny: TinyAllocations | None = None
        # Kernels take device memory as they load.
        device_bytes(64).fill_(1)
        torch.zeros(64, device="cuda").add_(torch.ones(64, device="cuda"))

    def hoard(self, size: int) -> Answer:
        """Leaves so many bytes in the cache, and makes tiny allocations until `stop`."""
        self.tiny = TinyAllocations()
        device_bytes(size)
        self.tiny.start()
        while not self.tiny.times and self.tiny.is_alive():
            time.sleep(SECONDS_BETWEEN_TINY_ALLOCATIONS)
        return {"held": torch.cuda.memory_reserved()}

    def take(self, size: int, piece: int) -> Answer:
        """Times one try at so many bytes, in tensors of `piece` bytes."""
        began = time.perf_counter()
        try:
            tensors = [device_bytes(min(piece, size - at)) for at in range(0, size, piece)]
        except torch.OutOfMemoryError as error:
            ms = (time.perf_counter() - began) * 1e3
            return {"outcome": "out of memory", "ms": ms, "message": str(error)}
        ms = (time.perf_counter() - began) * 1e3
        values = [number % 251 + 1 for number in range(len(tensors))]
        for tensor, value in zip(tensors, values, strict=True):
            tensor.fill_(value)
        right = all(t[0].item() == t[-1].item() == v for t, v in zip(tensors, values, strict=True))
        return {"outcome": "complete" if right else "wrong bytes", "ms": ms}

    def steps(self, count: int, seconds: float, pauses: list[float]) -> Answer:
        """Until either is reached. Before each step it sleeps for one of `pauses`, if any."""
        steps: list[Answer] = []
        end, choice = time.monotonic() + seconds, random.Random(sum(pauses)).choice
        try:
            while len(steps) < count and time.monotonic() < end:
                if pauses:
                    time.sleep(choice(pauses))
                steps.append({"began": time.monotonic()} | self.step())
        except torch.OutOfMemoryError as error:
            answer = {"outcome": "out of memory", "steps": steps, "message": str(error)}
        else:
            return {"outcome": "complete", "steps": steps}
        self.stop()  # As a job that fails would end.
        return answer

    def stop(self) -> Answer:
        tiny = self.tiny.finish() if self.tiny else {}
        self.tiny = None
        return tiny | {"held": torch.cuda.memory_reserved()} | super().stop()


if __name__ == "__main__":
    serve(Neighbour, sys.argv[1:])
