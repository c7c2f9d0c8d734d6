"""Events from the values of Kafka messages."""

import logging
from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events.batch import EventBatch
from stream_app.events.chunk import TableChunk
from stream_app.events.documents import DocumentReader
from stream_app.events.mapping import EventMapping, Mapped, Rejection
from stream_app.events.messages.encoder import OUR_MARK
from stream_app.events.misspelling import suspects
from stream_app.events.report import ReadReport
from stream_app.settings import EventSettings

if TYPE_CHECKING:
    from stream_app.events.messages.registry import RegistryReader

logger = logging.getLogger(__name__)


class EventDecoder:
    def __init__(self, settings: EventSettings) -> None:
        self.report = ReadReport()  # what was left out so far, and notes; rejections are returned instead
        self._theirs = _Form(settings, self.report)
        self.sources = self._theirs.sources
        ours = EventSettings(max_future=settings.max_future, placeholders=settings.placeholders)
        self._ours = None if ours == settings else _Form(ours, self.report)
        self._registry = _registry_reader(settings) if settings.schema_registry else None

    def decode(
        self, values: Sequence[bytes | None], now: float
    ) -> tuple[EventBatch, list[Rejection], NDArray[np.int64]]:
        """The events, the unusable messages, and the position in `values` of each event.

        Ads and types that do not count are in neither. Only a schema registry that fails makes this raise.
        """
        messages, refused = self.as_json(values)
        noted = len(self.report.notes)
        mapped = self._decode(messages, now)
        for note in self.report.notes[noted:]:
            logger.warning("%s", note)
        rejections = [Rejection(*fault) for fault in sorted((mapped.faults | refused).items())]
        return mapped.batch, rejections, mapped.rows

    def as_json(self, values: Sequence[bytes | None]) -> tuple[Sequence[bytes], dict[int, str]]:
        """The messages as JSON, and the reasons for those of a schema registry that gave none."""
        messages = cast(Sequence[bytes], values) if all(values) else [value or b"" for value in values]
        return self._registry.to_json(messages) if self._registry else (messages, {})

    def _decode(self, messages: Sequence[bytes], now: float) -> Mapped:
        if not self._ours:
            return self._theirs.read(messages, now)
        marked = np.fromiter(map(bytes.endswith, messages, repeat(OUR_MARK)), np.bool_, len(messages))
        if marked.all() or not marked.any():
            return (self._ours if marked.all() else self._theirs).read(messages, now)
        batches, positions = [], []
        faults: dict[int, str] = {}
        for form, places in ((self._ours, np.flatnonzero(marked)), (self._theirs, np.flatnonzero(~marked))):
            part = form.read([messages[place] for place in places.tolist()], now)
            batches.append(part.batch)
            positions.append(places[part.rows])
            faults |= {int(places[row]): reason for row, reason in part.faults.items()}
        rows = np.concatenate(positions)
        return Mapped(EventBatch.join(batches)[np.argsort(rows)], np.sort(rows), faults)


class _Form:
    """One shape of message."""

    def __init__(self, settings: EventSettings, report: ReadReport) -> None:
        self._mapping = EventMapping(settings, report)
        self.sources = self._mapping.layout.in_messages()
        self._reader = DocumentReader(sum(self.sources.values(), ()), settings.max_bytes)

    def read(self, messages: Sequence[bytes], now: float) -> Mapped:
        cells, faults = self._reader.read(messages)
        chunk = TableChunk(cells, range(len(messages)), self.sources)
        if rows := self._mapping.without_publisher(chunk):
            readable = [row for row in rows if row not in faults] if faults else rows
            faults = self._mapping.misspelt(suspects(messages, readable)) | faults
        mapped = self._mapping.apply(chunk, now, faults)
        self._mapping.note_mixed_types()
        return mapped


def _registry_reader(settings: EventSettings) -> "RegistryReader":
    try:
        from stream_app.events.messages.registry import RegistryReader
    except ImportError:
        raise CowatchError("events.schema_registry needs an extra: pip install 'cowatch[avro]'") from None
    return RegistryReader(settings)
