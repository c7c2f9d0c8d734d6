"""Gets the bytes of what was erased out of a state folder."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import xxhash

from stream_app.errors import CowatchError
from stream_app.experiments import IMPRESSIONS_FILE, ImpressionFile
from stream_app.settings import SnapshotSettings
from stream_app.storage import Erasure, Store, record_erasures
from stream_app.streaming.shard.checkpoint import ErasuresApplied

log = logging.getLogger(__name__)


class ErasureCleaner:
    """A worker's part, for one shard. What fails, as on a full disk, is tried again."""

    def __init__(self, store: Store, settings: SnapshotSettings, applied: ErasuresApplied) -> None:
        self._store, self._settings = store, settings
        self._erasures: Sequence[Erasure] = ()
        self._recorded = self._cleaned = 0  # how many of them are in the folder's copy, and out of its files
        self._due_at = 0.0
        self.applied = applied  # for the checkpoint

    def note(self, erasures: Sequence[Erasure]) -> bool:
        """`erasures` are all that the shard has applied. True if its last snapshot lacks any of them."""
        if len(erasures) == len(self._erasures):
            return False
        self._erasures, self._due_at = list(erasures), 0.0
        try:
            self._record(self._erasures)
        except CowatchError as error:
            log.error("%s: retrying", error)
        latest = {msgspec.json.encode(each[:2]): each[2] for each in erasures}  # as compaction leaves them
        digest = xxhash.xxh3_64_hexdigest(repr(sorted(latest.items())).encode())
        if digest == self.applied.digest:
            return False
        self.applied = ErasuresApplied(digest, time.time())
        return True

    def clean(self) -> bool:
        """Blocks, so it is called from another thread than the shard's. True if a snapshot was deleted."""
        if time.monotonic() < self._due_at:
            return False
        self._due_at, erasures = time.monotonic() + self._settings.interval, self._erasures
        # Snapshots first, since that makes room.
        cutoff, deleted = min(self.applied.since, time.time() - self._settings.keep_hours * 3600), 0
        try:
            deleted = self._store.discard_before(cutoff) if self.applied.since else 0
            self._record(erasures)
            if len(erasures) > self._cleaned:
                erase_impressions(self._store.folder / IMPRESSIONS_FILE, erasures)
                self._cleaned = len(erasures)
        except CowatchError as error:
            log.error("%s: retrying", error)
        return bool(deleted)

    def _record(self, erasures: Sequence[Erasure]) -> None:
        if len(erasures) > self._recorded:
            record_erasures(self._store.folder, erasures)
            self._recorded = len(erasures)


def erase_impressions(path: Path, erasures: Sequence[Erasure]) -> int:
    """The number of impressions that were removed from that file of `serve`, which need not exist."""
    try:
        return ImpressionFile(path).erase(erasures) if path.is_file() else 0
    except OSError as error:
        raise CowatchError(f"cannot remove impressions from {path}: {error.strerror}") from error
