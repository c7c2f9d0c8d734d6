"""Notes in the control topic of the records that the catalogue topic alone could not give again.

Compaction keeps only the last message of a key, and in time drops a tombstone too. So a video gets a note
once it has been withheld or partly changed, and the note follows its record from then on.
"""

import logging
from collections.abc import Iterable

from xxhash import xxh32_intdigest

from stream_app.events import CatalogUpdate, MergedRecord
from stream_app.events.catalog.updates import RecordStamp
from stream_app.streaming.control.commands import RecordNote
from stream_app.streaming.kafka.cluster import TopicWriter

log = logging.getLogger(__name__)

Video = tuple[str, str]  # publisher and video

_FRAMING_BYTES = 64


def video_of(update: CatalogUpdate) -> Video:
    return update.record.publisher_id, update.record.video_id


def stamp_at(topic_id: str, partition: int, offset: int, time: float) -> RecordStamp:
    """A topic that was made again has another id, so its offsets are not compared with the old ones."""
    return RecordStamp(time, xxh32_intdigest(f"{topic_id}/{partition}".encode()) or 1, offset)


class RecordNotes:
    def __init__(self, writer: TopicWriter, control: str, source: str) -> None:
        self._writer, self._control, self._source = writer, control, source
        self.noted: set[Video] = set()

    def needed_after(self, updates: Iterable[CatalogUpdate]) -> set[Video]:
        return {
            video_of(update)
            for update in updates
            if update.is_partial or update.record.is_withheld or video_of(update) in self.noted
        }

    def write(self, merged: MergedRecord) -> None:
        record = merged.record
        key, value = RecordNote(self._source, merged).pair()
        if len(key or b"") + len(value or b"") + _FRAMING_BYTES > self._writer.room(self._control):
            log.error(
                "the record of %r is over the max.message.bytes of %s, so a rebuild may keep only its flags",
                record.video_id,
                self._control,
            )
            key, value = RecordNote(self._source, merged.without_content()).pair()
        self._writer.send(self._control, [(key, value)])
        self.noted.add((record.publisher_id, record.video_id))
