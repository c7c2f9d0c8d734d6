"""The catalogue and the standing orders, applied to one shard. They never queue behind events."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, decode_catalog
from stream_app.model.catalog import is_open, is_pulled
from stream_app.storage import record_erasures
from stream_app.streaming.control.commands import Erase, Freeze, Order, Skip, Takedown
from stream_app.streaming.kafka.cluster import Extent, Record, Writer, record_time
from stream_app.streaming.shard.checkpoint import Mark

log = logging.getLogger(__name__)

Video = tuple[str, str]  # publisher and video


class Rules:
    """Applies orders and records for the publishers that are `mine`. Applying one twice is harmless."""

    def __init__(
        self,
        engine: Engine,
        mine: Callable[[str], bool],
        writer: Writer,
        catalog: Extent,
        control: str,
        state: Path | None,
    ) -> None:
        self._engine, self._mine, self._writer = engine, mine, writer
        self._catalog, self._control, self._state = catalog, control, state
        self._takedowns: dict[Video, Takedown] = {}
        self._erased: dict[str, float] = {}
        self.frozen: set[str] = set()
        self.withdrawn: set[Video] = set()  # lately made unavailable; whoever acts on that clears it

    def obey(self, orders: Iterable[Order]) -> None:
        erasures = []
        for order in orders:
            match order:
                case Erase(publisher, viewer, until) if self._mine(publisher):
                    self._engine.erase(publisher, viewer, until)
                    erasures.append((publisher, viewer, until))
                    if viewer is None:
                        self._erased[publisher] = max(until, self._erased.get(publisher, until))
                        self._freeze(publisher, False)
                case Freeze(publisher, frozen) if self._mine(publisher):
                    self._freeze(publisher, frozen)
                case Skip(start, end, publisher) if publisher is None or self._mine(publisher):
                    self._engine.skip(start, end, publisher)
        if erasures and self._state:
            try:
                record_erasures(self._state, erasures)
            except CowatchError as error:  # as on a full disk; the next start records them again
                log.error("%s", error)

    def recall_takedowns(self, orders: Iterable[Order], read: Mark) -> None:
        """Before the catalogue is read on from `read`: apply the takedowns that it may no longer hold."""
        offsets = read.offsets if read.is_in(self._catalog) else {}
        unseen = []
        for order in orders:
            if isinstance(order, Takedown) and self._concerns(order.publisher, order.time):
                self._takedowns[order.publisher, order.video] = order
                if order.source_id != self._catalog.id or order.offset >= offsets.get(order.partition, 0):
                    unseen.append(order.record())
        self._apply(unseen)

    def read_catalog(self, messages: Iterable[Record]) -> None:
        records, faults = [], []
        for message in messages:
            try:
                record = decode_catalog(message.key(), message.value())
            except CowatchError as error:
                faults.append(f"partition {message.partition()}, offset {message.offset()}: {error}")
                continue
            if self._concerns(record.publisher_id, record_time(message)) and self._admit(record, message):
                records.append(record)
        if faults:
            log.warning("ignored %d record(s) of %s, as at %s", len(faults), self._catalog.topic, faults[0])
        self._apply(records)

    def _concerns(self, publisher: str, written: float) -> bool:
        return self._mine(publisher) and written > self._erased.get(publisher, -math.inf)

    def _admit(self, record: CatalogRecord, message: Record) -> bool:
        """Keep the control topic's note of the video true. False for a record that a takedown overrules."""
        video, pulls = (record.publisher_id, record.video_id), is_pulled(record)
        known = self._takedowns.get(video)
        if known and not self._follows(message, known):
            return pulls
        if pulls:
            catalog, written = self._catalog, record_time(message)
            note = Takedown(*video, catalog.topic, catalog.id, message.partition(), message.offset(), written)
            self._takedowns[video] = note
            self._writer.send(self._control, [note.pair()])
        elif known:
            key, _ = self._takedowns.pop(video).pair()
            self._writer.send(self._control, [(key, None)])
        return True

    def _follows(self, message: Record, takedown: Takedown) -> bool:
        if (takedown.source_id, takedown.partition) == (self._catalog.id, message.partition()):
            return message.offset() > takedown.offset
        return record_time(message) > takedown.time

    def _apply(self, records: list[CatalogRecord]) -> None:
        now = time.time()
        for record in records:
            note = self.withdrawn.discard if is_open(record, now) else self.withdrawn.add
            note((record.publisher_id, record.video_id))
        if records:
            self._engine.apply_catalog(records)

    def _freeze(self, publisher: str, frozen: bool) -> None:
        self._engine.freeze(publisher, frozen)
        (self.frozen.add if frozen else self.frozen.discard)(publisher)
