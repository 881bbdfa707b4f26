"""Sleep with a backup for each buffer, which can be read, left out, or put on a disk."""

import contextlib
import gc
import threading
from collections.abc import Callable, Iterable, Iterator

from .. import _native
from .._errors import Error, InvalidArgumentError, UnsupportedError
from .backups import Backup, Span

Policy = Callable[[Span], Backup | None]
"""Makes a buffer's backup, or gives None if its contents may go."""


class Group:
    """The pools that have one tag.

    With `keeps_freed`, what was freed in a graph's pool is saved too, since a replay may read it.
    """

    def __init__(self, tag: str, keeps_freed: bool = False) -> None:
        self.pool = _native.create_pool(tag)
        self.asleep = False
        self._tag = tag
        self._flags = _native.KEEP_FREED if keeps_freed else _native.DROP_CONTENTS
        self._backups: dict[Span, Backup] = {}
        self._slept: set[Span] = set()  # At the latest sleep.
        self._lock = threading.RLock()

    def buffers(self, wait: bool = False) -> set[Span]:
        return set(map(Span._make, _native.buffers_of(self._tag, wait, 0, _native.UNLIMITED)))

    def buffer_at(self, address: int) -> Span | None:
        found = _native.buffers_of(self._tag, False, address, address + 1)
        return Span._make(found[0]) if found else None

    def is_sleeping(self, span: Span) -> bool:
        return self.asleep and span in self._slept

    def backup_of(self, span: Span) -> Backup | None:
        return self._backups.get(span)

    def held_bytes(self) -> int:
        return _native.tag_info(self._tag)[1]

    def sleep(self, policy: Policy | None) -> None:
        """If it fails, the group is awake, and no buffer with a backup has lost anything."""
        with self._lock, _no_collections():
            if self.asleep:
                return
            self._slept = self.buffers(wait=True)
            self._backups = self._save(policy) if policy else {}
            self.asleep = True
            try:
                _native.sleep(self._tag, self._flags)
            except (InvalidArgumentError, UnsupportedError):  # Refused, with every page in place.
                self._backups, self.asleep = {}, False
                raise
            except BaseException:
                self.wake()
                raise
            if policy and (late := self._newcomers()):
                self.wake()
                raise Error(
                    f"another thread allocated {len(late)} buffers in {self._tag!r} while that "
                    "was being put to sleep, and their contents are lost. The rest is awake."
                )

    def wake(self, keep_backups: bool = False) -> None:
        """If it fails, the group is asleep and its backups are whole."""
        with self._lock, _no_collections():
            if not self.asleep:
                return
            self.forget_freed()
            _native.wake(self._tag)
            try:
                self._transfer((span, backup.restore) for span, backup in self._backups.items())
            except BaseException:
                # A fault is better than wrong contents. But newcomers have no backup.
                if not self._newcomers():
                    _native.sleep(self._tag, self._flags)
                raise
            self.asleep = False
            if not keep_backups:
                self._backups = {}

    def forget_freed(self) -> bool:
        """Drops the backups of freed buffers, and says whether there were any."""
        with self._lock:
            freed = self._backups.keys() - self.buffers() if self._backups else set()
            for span in freed:
                del self._backups[span]
            return bool(freed)

    def _save(self, policy: Policy) -> dict[Span, Backup]:
        self.forget_freed()
        kept, self._backups = self._backups, {}
        spans = sorted(self._slept)
        saved = {span: each for span in spans if (each := kept.get(span) or policy(span))}
        self._transfer((span, backup.save) for span, backup in saved.items())
        return saved

    def _transfer(self, copies: Iterable[tuple[Span, Callable[[], None]]]) -> None:
        devices = set()
        try:
            for span, copy in copies:
                devices.add(span.device)
                try:
                    copy()
                except InvalidArgumentError:
                    if span in self.buffers():  # Or else another thread has just freed it.
                        raise
        finally:
            for device in devices:
                _native.synchronize(device, 0)

    def _newcomers(self) -> set[Span]:
        return self.buffers() - self._slept


def sleep_together(plans: Iterable[tuple[Group, Policy | None]]) -> None:
    """If one fails, all are as awake as before. Those with no backups go last, for that reason."""
    with contextlib.ExitStack() as undo:
        for group, policy in sorted(plans, key=lambda plan: plan[1] is None):
            if not group.asleep:
                group.sleep(policy)
                undo.callback(group.wake)
        undo.pop_all()


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """One could free a buffer, and its pool's addresses with it, between listing and copying."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
