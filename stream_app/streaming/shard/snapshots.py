"""When a shard is saved, and what becomes of a snapshot that fails."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.serving import Metrics
from stream_app.storage import FencedError, Store
from stream_app.streaming.kafka.cluster import Reopen
from stream_app.streaming.shard.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0  # between two looks at whether the last snapshot is still there


class Saver:
    """One snapshot at a time, written by a child process while the shard goes on."""

    def __init__(self, store: Store, interval: float, metrics: Metrics) -> None:
        self._store, self._interval, self._metrics = store, interval, metrics
        self._waiter = ThreadPoolExecutor(1, "snapshot")
        self._writing: Future[object] | None = None
        self._due_at = time.monotonic() + interval
        self._checked_at = time.monotonic()
        self.changed = False  # since the last snapshot was begun

    def hurry(self) -> None:
        """Have the next snapshot taken as soon as it can be."""
        self.changed, self._due_at = True, 0.0

    def is_due(self) -> bool:
        if self._writing:
            if not self._writing.done():
                return False
            self._collect()
        if time.monotonic() >= self._checked_at + _CHECK_SECONDS:
            self._check_folder()
        if not self.changed:
            self._metrics.snapshot_saved()
        return self.changed and time.monotonic() >= self._due_at

    def begin(self, engine: Engine, checkpoint: Checkpoint) -> None:
        self.changed, self._due_at = False, time.monotonic() + self._interval
        engine.flush()  # so that its readers find the links of every event that it counts
        try:
            self._writing = self._waiter.submit(self._store.begin_save(engine, checkpoint.dump()).wait)
        except CowatchError as error:
            self._failed(error)

    def finish(self, engine: Engine, checkpoint: Checkpoint) -> None:
        """The last snapshot. Its failure is the caller's, since there will be no other."""
        self._collect()
        self._check_folder()
        if self.changed:
            engine.flush()
            snapshot = self._store.save(engine, checkpoint.dump())
            log.info("saved version %s, with %s events", snapshot.version, f"{engine.events:,}")

    def close(self) -> None:
        self._waiter.shutdown()

    def _check_folder(self) -> None:
        self._checked_at = time.monotonic()
        if self._store.has_lost_snapshot():
            log.warning("the last snapshot has gone from %s: saving again from memory", self._store.folder)
            self.hurry()

    def _collect(self) -> None:
        writing, self._writing = self._writing, None
        if writing is None:
            return
        # Raised here, the error would make a cycle with the future, and keep the callers' frames and model.
        if isinstance(error := writing.exception(), CowatchError):
            self._failed(error)
        else:
            writing.result()
            self._metrics.snapshot_saved()

    def _failed(self, error: CowatchError) -> None:
        if isinstance(error, FencedError):
            raise Reopen(str(error)) from error
        # As on a full disk. Nothing is lost: the last good snapshot and the topic hold it all.
        log.error("%s", error)
        self._metrics.snapshot_failures.inc()
        self.changed = True
