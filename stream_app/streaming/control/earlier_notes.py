"""The takedown notes of release 0.1.0, which are turned into `RecordNote`s at the first start.

Then, a record without a flag set that flag back. A note shows how far a worker had read the video's records
under that rule, and up to there they are read under it still.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from stream_app.events import CatalogRecord, CatalogUpdate
from stream_app.events.catalog.updates import FLAGS, UNSTAMPED, RecordStamp
from stream_app.model.reader import ModelReader
from stream_app.streaming.control.commands import Command, LiftNote, TakedownNote
from stream_app.streaming.control.notes import Video, stamp_at, video_of
from stream_app.streaming.kafka.cluster import Watermarks
from stream_app.streaming.shard.checkpoint import TopicOffsets


class EarlierNotes:
    def __init__(self, source: Watermarks) -> None:
        self._source = source
        self._read_until: dict[Video, RecordStamp] = {}
        self._missing: set[Video] = set()  # takedowns that neither the snapshot nor the topic has given

    def recall(
        self, commands: Iterable[Command], read: TopicOffsets, concerns: Callable[[str, float], bool]
    ) -> None:
        """`read` is how far the restored model had read the topic."""
        offsets = read.offsets if read.is_in(self._source) else {}
        for note in commands:
            if isinstance(note, LiftNote) and concerns(note.publisher, note.time):
                self._read_until[note.publisher, note.video] = RecordStamp(note.time, 1, 0)
            elif isinstance(note, TakedownNote) and concerns(note.publisher, note.time):
                video = note.publisher, note.video
                self._read_until[video] = stamp_at(note.source_id, note.partition, note.offset, note.time)
                if note.source_id != self._source.id or note.offset >= offsets.get(note.partition, 0):
                    self._missing.add(video)

    def as_meant(self, update: CatalogUpdate) -> CatalogUpdate:
        record, stamp = update.record, update.stamp
        until = self._read_until.get(video_of(update))
        if not until or not stamp or stamp.follows(until) or (record.unreadable and not record.is_taken_down):
            return update
        if stamp[1:] == until[1:]:
            self._missing.discard(video_of(update))
        fields = dict.fromkeys((*update.fields, *FLAGS))
        return CatalogUpdate(record, tuple(fields), stamp)

    def take_updates(self, model: ModelReader) -> list[CatalogUpdate]:
        """Once the topic has been read: updates that stamp each video's flags, and so get it its new note."""
        updates = []
        for video, stamp in self._read_until.items():
            merged = model.merged_record(*video)
            record = merged.record if merged else CatalogRecord(publisher_id=video[0], video_id=video[1])
            stamps = merged.stamps if merged else {}
            flags = {name for name in FLAGS[:2] if stamps.get(name, UNSTAMPED) == UNSTAMPED}
            if video in self._missing:  # the note does not say which flag it was
                record, flags = replace(record, available=False), flags | {"available"}
            updates.append(CatalogUpdate(record, tuple(sorted(flags)), stamp))
        self._read_until, self._missing = {}, set()
        return updates
