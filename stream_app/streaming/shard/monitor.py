"""Notices a shard that makes no progress on a backlog, and records that an open transaction holds back."""

import logging
import time
from collections.abc import Iterable

from stream_app.streaming.kafka.cluster import Offsets, Watermarks, reached

log = logging.getLogger(__name__)

# Producers commit a transaction every few seconds at most, unless one of them hangs.
OPEN_TRANSACTION_SECONDS = 10.0


class ProgressMonitor:
    """It is told what the watcher thread sees, so it works even while the shard's own thread hangs."""

    def __init__(self, shard: int, stall_timeout: float) -> None:
        self._shard, self._stall_timeout = shard, stall_timeout
        self._stuck: tuple[Offsets, float] | None = None  # where the shard stands with a backlog, since when
        self._blocked: dict[tuple[str, int, int], float] = {}  # since when, by topic, partition and offset
        self.stalled = False

    def observe(self, offsets: Offsets, events: Watermarks, others: Iterable[Watermarks]) -> None:
        now = time.monotonic()
        self._check_progress(offsets, events, now)
        self._check_transactions([events, *others], now)

    def pause(self) -> None:
        """Kafka is away. That is no stall: no other worker could do better."""
        self._stuck, self.stalled = None, False

    def _check_progress(self, offsets: Offsets, events: Watermarks, now: float) -> None:
        if reached(offsets, events.ends):
            self._stuck = None
        elif self._stuck is None or self._stuck[0] != offsets:
            self._stuck = offsets, now
        was_stalled = self.stalled
        self.stalled = self._stuck is not None and now - self._stuck[1] >= self._stall_timeout
        if self.stalled and not was_stalled:
            log.error("shard %d makes no progress on its backlog, so this worker is not ready", self._shard)
        elif was_stalled and not self.stalled:
            log.info("shard %d reads on", self._shard)

    def _check_transactions(self, topics: Iterable[Watermarks], now: float) -> None:
        before, self._blocked = self._blocked, {}
        for each in topics:
            for partition, count in each.held.items():
                place = each.topic, partition, each.ends[partition]
                self._blocked[place] = before.get(place, now)
                if now - self._blocked[place] >= OPEN_TRANSACTION_SECONDS:
                    self._blocked[place] = now
                    log.warning(
                        "an open transaction holds back %s record(s) of %s, in partition %d from offset %d",
                        f"{count:,}",
                        *place,
                    )
