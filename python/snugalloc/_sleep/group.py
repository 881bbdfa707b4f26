"""Sleep with a backup for each buffer, which can be read, left out, or put on a disk."""

import contextlib
import threading
from collections.abc import Callable, Iterable

from .. import _native
from .._errors import InvalidArgumentError
from .backups import Backup, Span

Policy = Callable[[Span], Backup | None]
"""Makes a buffer's backup, or gives None if its contents may go."""

_lock = threading.RLock()


class Group:
    """The pools that have one tag. While their buffers are copied, they refuse allocations."""

    def __init__(self, tag: str) -> None:
        self.pool = _native.create_pool(tag)
        self.asleep = False
        self.keeps_cache = False
        self._tag = tag
        self._flags = _native.DROP_CONTENTS
        self._backups: dict[Span, Backup] = {}
        self._closed: set[Span] = set()  # On their way to sleep.
        self._slept: set[Span] = set()  # Their contents are in their backups, or gone.

    def buffers(self) -> set[Span]:
        return set(map(Span._make, _native.buffers_of(self._tag, 0, _native.UNLIMITED)))

    def buffer_at(self, address: int) -> Span | None:
        found = _native.buffers_of(self._tag, address, address + 1)
        return Span._make(found[0]) if found else None

    def is_sleeping(self, span: Span) -> bool:
        return span in self._slept

    def backup_of(self, span: Span) -> Backup | None:
        return self._backups.get(span)

    def wake(self, keep_backups: bool = False) -> None:
        """If it fails, the group is asleep and its backups are whole."""
        with _lock:
            if not self.asleep:
                return
            lacking = self._slept.intersection(map(Span._make, _native.begin_wake(self._tag)))
            backups = [each for each in self._backups.items() if each[0] in lacking]
            try:
                self._transfer((span, backup.restore) for span, backup in backups)
            except BaseException:
                if not self._closed:  # Those have no backup yet.
                    _native.sleep(self._tag, self._flags)
                raise
            self._closed, self._slept = set(), set()
            _native.wake(self._tag)
            self.asleep = False
            self._backups = dict(backups) if keep_backups else {}

    def forget_freed(self) -> bool:
        """Drops the backups of freed buffers, and says whether there were any."""
        with _lock:
            freed = self._backups.keys() - self.buffers() if self._backups else set()
            for span in freed:
                del self._backups[span]
            return bool(freed)

    # The three steps of a sleep. `wake` undoes any of them, even one that Ctrl-C has cut short.

    def close(self) -> None:
        self.asleep = True
        self._closed = set(map(Span._make, _native.begin_sleep(self._tag))) - self._slept

    def save(self, policy: Policy | None) -> bool:
        """Says whether all contents are saved."""
        self.forget_freed()
        saved = {}
        for span in sorted(self._closed):
            kept = self._backups.pop(span, None)
            if policy and (backup := kept or policy(span)):
                saved[span] = backup
        self._transfer((span, backup.save) for span, backup in saved.items())
        self._backups |= saved
        if policy:
            self._flags |= _native.KEEP_FREED
        elif not self._slept:
            self._flags &= ~_native.KEEP_FREED
        return policy is not None and len(saved) == len(self._closed)

    def release(self) -> None:
        self._slept |= self._closed
        self._closed = set()
        _native.sleep(self._tag, self._flags | (_native.KEEP_CACHE if self.keeps_cache else 0))

    def _transfer(self, copies: Iterable[tuple[Span, Callable[[], None]]]) -> None:
        devices = set()
        try:
            for span, copy in copies:
                devices.add(span.device)
                try:
                    copy()
                except InvalidArgumentError:
                    if self.buffer_at(span.address):  # Or else another thread has just freed it.
                        raise
        finally:
            for device in devices:
                _native.synchronize(device, 0)


def sleep_together(plans: Iterable[tuple[Group, Policy | None]]) -> None:
    """If it fails, all are awake again, except for those whose contents it may have dropped."""
    with _lock:
        plans = list(plans)
        again = [plan for plan in plans if plan[0].asleep]  # These may have gained pools.
        _sleep([plan for plan in plans if plan not in again])
        for plan in again:
            _sleep([plan])


def _sleep(plans: list[tuple[Group, Policy | None]]) -> None:
    """All refusals and all copies come before the first page goes."""
    dropped = set()

    def wake_unless_dropped(group: Group) -> None:
        if group not in dropped:
            group.wake()

    with contextlib.ExitStack() as undo:
        for group, _ in plans:
            if not group.asleep:
                undo.callback(wake_unless_dropped, group)
            group.close()
        lossy = {group: not group.save(policy) for group, policy in plans}
        for group in sorted(lossy, key=lossy.__getitem__):
            if lossy[group]:
                dropped.add(group)
            group.release()
        undo.pop_all()
