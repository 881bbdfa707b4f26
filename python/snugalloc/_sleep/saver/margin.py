"""Leaving part of the card to libraries that do not allocate from snugalloc."""

import torch

from ... import _native
from ..._stats import stats


class Margin:
    """It is a soft limit: the cache stays out of the margin, and live tensors may enter it."""

    def __init__(self) -> None:
        self.size = 0
        self._own_limits: dict[int, int] = {}

    def apply(self) -> None:
        """To the current device. What others hold there changes, so each resume does it again."""
        if not self.size and not self._own_limits:
            return
        device = torch.cuda.current_device()
        room = stats(device=device).all.held.current + _native.device_memory(device)[0]
        if device not in self._own_limits:
            self._own_limits[device] = _set_limit(device, _native.UNLIMITED)
        limit = max(room - self.size, 0) if self.size else _native.UNLIMITED
        _set_limit(device, min(limit, self._own_limits[device]))


def _set_limit(device: int, size: int) -> int:
    return _native.set_memory_limit(_native.Kind.device, device, size)
