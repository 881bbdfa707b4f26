"""What vLLM asks of its CuMemAllocator."""

import gc
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any

import torch

from . import routing
from .backups import HostBackup, Span
from .group import Group, sleep_together

_DEFAULT_TAG = "default"
_WOKEN_BY_NAME = ("weights", "kv_cache")  # Every wake brings the other tags back.


class Allocator:
    def __init__(self) -> None:
        routing.require_adapter("vLLM's sleep back end 'snugalloc'")
        self._groups: dict[str, Group] = {}
        self._mem_pools: dict[str, Any] = {}

    def use_memory_pool(self, tag: str | None = None) -> AbstractContextManager[None]:
        tag = _DEFAULT_TAG if tag is None else tag
        if tag not in self._groups:
            self._groups[tag] = Group(f"vllm:{tag}")
        # A second engine may load while the first sleeps.
        if tag not in self._mem_pools or self._groups[tag].asleep:
            self._mem_pools[tag] = torch.cuda.MemPool()
        return routing.tensors_in(self._groups[tag].pool, self._mem_pools[tag])

    def sleep(
        self, offload_tags: tuple[str, ...] | str | None = None, discardable: Collection[int] = ()
    ) -> None:
        """`discardable` has the addresses of the weights that the caller will write anew."""
        saved = _names(_DEFAULT_TAG if offload_tags is None else offload_tags)
        rewritten = set(discardable)

        def save(span: Span) -> HostBackup:
            return HostBackup(span, pinned=True)

        def save_weight(span: Span) -> HostBackup | None:
            return None if span.address in rewritten else save(span)

        policies = {tag: save_weight if tag == "weights" else save for tag in saved}
        gc.collect()
        sleep_together((group, policies.get(tag)) for tag, group in self._groups.items())
        torch.cuda.empty_cache()

    def discard(self, tags: tuple[str, ...] | str) -> None:
        sleep_together((self._groups[tag], None) for tag in _names(tags) if tag in self._groups)

    def wake_up(self, tags: list[str] | None = None) -> None:
        """The backups' pinned memory stays cached for the next sleep."""
        gc.collect()
        for tag, group in self._groups.items():
            if tags is None or tag in tags or tag not in _WOKEN_BY_NAME:
                group.wake()

    def get_current_usage(self) -> int:
        return sum(span.size for group in self._groups.values() for span in group.buffers())

    def release_pools(self) -> None:
        """Live tensors stay valid, and go on sleeping with their tag."""
        self._mem_pools.clear()

    close = release_pools


def _names(tags: tuple[str, ...] | str) -> tuple[str, ...]:
    return (tags,) if isinstance(tags, str) else tags
