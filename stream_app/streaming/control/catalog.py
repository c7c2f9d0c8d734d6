"""The catalogue topic, applied to one shard, and the takedown notes that outlast its compaction."""

import logging
import time
from collections.abc import Callable, Iterable

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, decode_catalog
from stream_app.streaming.control.commands import Command, TakedownNote
from stream_app.streaming.kafka.cluster import Record, TopicWriter, Watermarks, record_time
from stream_app.streaming.shard.checkpoint import TopicOffsets

log = logging.getLogger(__name__)

Video = tuple[str, str]  # publisher and video


class ShardCatalog:
    """Applying a record twice is harmless.

    `concerns(publisher, written)` says whether a record that was written at that time counts for this shard.
    """

    def __init__(
        self,
        engine: Engine,
        concerns: Callable[[str, float], bool],
        writer: TopicWriter,
        catalog: Watermarks,
        control: str,
    ) -> None:
        self._engine, self._concerns, self._writer = engine, concerns, writer
        self._catalog, self._control = catalog, control
        self._takedowns: dict[Video, TakedownNote] = {}
        self.withdrawn: set[Video] = set()  # lately made unavailable; whoever acts on that clears it

    def recall_takedowns(self, commands: Iterable[Command], read: TopicOffsets) -> None:
        """Before the catalogue is read on from `read`: apply the takedowns that it may no longer hold."""
        offsets = read.offsets if read.is_in(self._catalog) else {}
        unseen = []
        for command in commands:
            if isinstance(command, TakedownNote) and self._concerns(command.publisher, command.time):
                self._takedowns[command.publisher, command.video] = command
                if command.source_id != self._catalog.id or command.offset >= offsets.get(
                    command.partition, 0
                ):
                    unseen.append(command.record())
        self._apply(unseen)

    def read(self, messages: Iterable[Record]) -> None:
        records, faults = [], []
        for message in messages:
            try:
                record = decode_catalog(message.key(), message.value()).update.record
            except CowatchError as error:
                faults.append(f"partition {message.partition()}, offset {message.offset()}: {error}")
                continue
            if self._concerns(record.publisher_id, record_time(message)) and self._admit(record, message):
                records.append(record)
        if faults:
            log.warning("ignored %d record(s) of %s, as at %s", len(faults), self._catalog.topic, faults[0])
        self._apply(records)

    def _admit(self, record: CatalogRecord, message: Record) -> bool:
        """Keep the control topic's note of the video true. False for a record that a takedown overrules."""
        video, pulls = (record.publisher_id, record.video_id), record.is_withheld
        known = self._takedowns.get(video)
        if known and not self._follows(message, known):
            return pulls
        if pulls:
            catalog, written = self._catalog, record_time(message)
            note = TakedownNote(
                *video, catalog.topic, catalog.id, message.partition(), message.offset(), written
            )
            self._takedowns[video] = note
            self._writer.send(self._control, [note.pair()])
        elif known and (record.available or record.unsafe is False):
            key, _ = self._takedowns.pop(video).pair()
            self._writer.send(self._control, [(key, None)])
        return True

    def _follows(self, message: Record, takedown: TakedownNote) -> bool:
        if (takedown.source_id, takedown.partition) == (self._catalog.id, message.partition()):
            return message.offset() > takedown.offset
        return record_time(message) > takedown.time

    def _apply(self, records: list[CatalogRecord]) -> None:
        self._engine.apply_catalog(records)
        now = time.time()
        for video in {(record.publisher_id, record.video_id) for record in records}:
            record = self._engine.catalog.record(*video)
            (self.withdrawn.discard if record and record.is_open(now) else self.withdrawn.add)(video)
