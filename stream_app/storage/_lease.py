"""The right to write one shard's snapshots."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stream_app.errors import CowatchError
from stream_app.storage._folder import PRIVATE_FOLDER, create_layout, layouts, shard_folders
from stream_app.storage._ledger import LEAP, Ledger, hold_ledger, is_at, open_lock, try_lock

# Seconds to wait for a shard's lock: the child of a killed writer holds it for a moment after the fork.
LOCK_GRACE = 0.1


class LockedError(CowatchError):
    """Another process is writing this shard."""


class FencedError(CowatchError):
    """Another process has taken this shard since we locked it. Nothing that we hold can be saved."""


class Lease:
    """A shard's lock file, and an epoch in the ledger, which stops a writer that has lost its lock.

    It is taken while the ledger is held, and lasts until `stack` closes.
    """

    def __init__(self, stack: ExitStack, home: Path, shard: int, shards: int, ledger: Ledger) -> None:
        self.home = home
        self._stack, self._shard, self._shards = stack, shard, shards
        self._folder = home.parent.parent
        if not self._take_lock():
            raise LockedError(f"another process is writing {home}: stop it, or change --state")
        # The former epoch stands while a full disk keeps ours out. A time is unique, even with no ledger.
        self._former_epoch = ledger.epochs.get(shard, 0)
        self._epoch = ledger.epochs[shard] = max(self._former_epoch + 1, time.time_ns())
        self._last_version = 0

    def new_version(self) -> int:
        with self.fence() as ledger:
            ledger.version += 1
        self._last_version = ledger.version
        return ledger.version

    @contextmanager
    def fence(self) -> Iterator[Ledger]:
        """Raise FencedError if we are no longer the shard's writer; else nobody becomes it meanwhile.

        What has been deleted from the folder, while nobody else took the shard, is made again.
        """
        self._folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if self.home.parent.is_dir() and not any(self.home.parent.glob(f"shard-{self._shard}-of-*")):
            self.home.mkdir(PRIVATE_FOLDER, exist_ok=True)
        with hold_ledger(self._folder) as ledger:
            if not layouts(self._folder):
                create_layout(self.home.parent, self._shards)
            is_ours = (
                ledger.epochs.get(self._shard) in (self._epoch, self._former_epoch, None)
                and self.home in shard_folders(self._folder)
                and (is_at(self._lock, self.home / "lock") or self._take_lock())
            )
            if not is_ours:
                raise FencedError(f"another process has taken over {self.home}: this one can no longer save")
            ledger.epochs[self._shard] = self._epoch
            if ledger.version < self._last_version:
                ledger.version = self._last_version + LEAP
            yield ledger

    def _take_lock(self) -> bool:
        with ExitStack() as attempt:
            lock = attempt.enter_context(open_lock(self.home / "lock"))
            if not try_lock(lock, LOCK_GRACE):
                return False
            self._lock = lock
            self._stack.enter_context(attempt.pop_all())
        return True
