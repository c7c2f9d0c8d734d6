"""The catalogue topic, applied to one shard."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogUpdate, decode_catalog
from stream_app.streaming.context import Context
from stream_app.streaming.control.commands import Command, RecordNote, TakedownCommand
from stream_app.streaming.control.earlier_notes import EarlierNotes
from stream_app.streaming.control.notes import RecordNotes, Video, stamp_at, video_of
from stream_app.streaming.control.unaddressed import UnaddressedTakedowns
from stream_app.streaming.ingest.rejected import send_rejected
from stream_app.streaming.kafka.cluster import Record, TopicWriter, Watermarks, record_time
from stream_app.streaming.shard.checkpoint import TopicOffsets

log = logging.getLogger(__name__)


class ShardCatalog:
    """Applying a record twice is harmless.

    `concerns(publisher, written)` says whether a record that was written at that time counts for this shard.
    """

    def __init__(
        self,
        context: Context,
        engine: Engine,
        concerns: Callable[[str, float], bool],
        writer: TopicWriter,
        source: Watermarks,
    ) -> None:
        self._context, self._engine, self._concerns = context, engine, concerns
        self._writer, self._source = writer, source
        self._notes = RecordNotes(writer, context.topics.control, source.topic)
        self._earlier = EarlierNotes(source)
        self._unaddressed = UnaddressedTakedowns(engine, concerns)
        self.withdrawn: set[Video] = set()  # lately made unavailable; whoever acts on that clears it

    def begin_loading(self, commands: Sequence[Command], read: TopicOffsets) -> None:
        """Before the topic is read on from `read`: apply what its compaction may have dropped."""
        notes = [
            each
            for each in commands
            if isinstance(each, RecordNote) and self._concerns(each.publisher, each.time)
        ]
        updates = [update for note in notes for update in note.merged.updates()]
        self._engine.apply_catalog(updates)
        self._notes.noted.update(map(video_of, updates))
        self._track(self._notes.noted)
        self._earlier.recall(commands, read, self._concerns)
        self.obey(commands)

    def end_loading(self) -> None:
        """The topic has been read to where it ended at the start."""
        self._apply(self._earlier.take_updates(self._engine.reader))

    def obey(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if isinstance(command, TakedownCommand):
                self._unaddressed.add_command(command)

    def read(self, messages: Iterable[Record]) -> None:
        updates, losses, now = [], set(), time.time()
        for message in messages:
            written = record_time(message)
            try:
                decoded = decode_catalog(message.key(), message.value())
            except CowatchError as error:
                if self._concerns(DEFAULT_PUBLISHER, written):  # so that one shard alone reports it
                    self._reject(message, str(error))
                continue
            if not self._concerns(decoded.update.record.publisher_id, written):
                continue
            # A producer's fast clock must not hold up the records that follow in another partition.
            stamp = stamp_at(self._source.id, message.partition(), message.offset(), min(written, now))
            update = self._earlier.as_meant(replace(decoded.update, stamp=stamp))
            updates.append(update)
            losses.update(decoded.losses)
            self._unaddressed.add(update, message, names_publisher=decoded.names_publisher)
            if fault := next(iter(decoded.faults.values()), None):
                self._reject(message, f"{fault}. The video is withheld until a good record comes")
        for loss in sorted(losses):
            log.warning("in a record of %s, %s", self._source.topic, loss)
        self._apply(updates)

    def place_takedowns(self, *, caught_up: bool) -> None:
        """Before a tick: find the videos of takedowns that named no publisher."""
        outcome = self._unaddressed.resolve(caught_up=caught_up, is_only_shard=self._context.shards == 1)
        self._apply(outcome.updates)
        for message, reason in outcome.rejections:
            self._reject(message, reason)
        for record, stamp in outcome.for_other_shards:
            command = TakedownCommand(self._source.topic, record, stamp)
            self._writer.send(self._context.topics.control, [command.pair()])

    def _apply(self, updates: Sequence[CatalogUpdate]) -> None:
        if not updates:
            return
        merged = self._engine.reader.merged_record
        before = {video: merged(*video) for video in self._notes.needed_after(updates)}
        self._engine.apply_catalog(updates)
        for video, old in before.items():
            if (new := merged(*video)) and (new != old or video not in self._notes.noted):
                self._notes.write(new)
        self._track(set(map(video_of, updates)))

    def _track(self, videos: Iterable[Video]) -> None:
        now = time.time()
        for publisher, video in videos:
            is_open = any(record.is_open(now) for record in self._engine.reader.catalog(publisher, [video]))
            (self.withdrawn.discard if is_open else self.withdrawn.add)((publisher, video))

    def _reject(self, message: Record, reason: str) -> None:
        topic = self._context.topics.rejected
        send_rejected(self._writer, topic, self._source, message, reason)
        self._context.metrics.rejected_records.inc()
        place = f"{self._source.topic}, partition {message.partition()}, offset {message.offset()}"
        log.warning("sent a catalogue record to %s (%s): %s", topic, place, reason)
