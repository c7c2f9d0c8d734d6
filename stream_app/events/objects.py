"""Events from Python's own objects: dicts that are shaped like messages, or a data frame."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.batch import EventBatch
from stream_app.events.chunk import TableChunk
from stream_app.events.documents import dig
from stream_app.events.mapping import EventMapping, Mapped, Rejection
from stream_app.events.misspelling import is_suspect
from stream_app.events.report import ReadReport
from stream_app.events.values import Faults, to_builtins
from stream_app.settings import EventSettings

logger = logging.getLogger(__name__)


def events_of(
    events: Iterable[Mapping[str, Any]] | Any, settings: EventSettings, now: float
) -> tuple[EventBatch, list[Rejection]]:
    """The events in their own order, and the position and reason of each that is unusable.

    Dicts are read as messages are, and a data frame as a file is. Ads and other types are in neither result.
    """
    if hasattr(events, "iloc"):
        return _from_frame(events, settings, now)
    if isinstance(events, (Mapping, str, bytes)) or not isinstance(events, Iterable):
        raise CowatchError(f"expected a list of events or a pandas DataFrame, not {type(events).__name__}")
    mapped = map_dicts(list(events), settings, now)
    return mapped.batch, [Rejection(*fault) for fault in sorted(mapped.faults.items())]


def map_dicts(events: Sequence[Any], settings: EventSettings, now: float) -> Mapped:
    """For a caller that must know which dict each event came from."""
    return _reader_for(msgspec.json.encode(settings)).read(events, now)


class _DictReader:
    def __init__(self, settings: EventSettings) -> None:
        self._report = ReadReport()
        self._mapping = EventMapping(settings, self._report)
        self._sources = self._mapping.layout.in_messages()
        self._paths: dict[str, dict[str, list[str]]] = {}  # by top-level key: the paths, and their steps
        for path in sum(self._sources.values(), ()):
            root, *steps = path.split(".")
            self._paths.setdefault(root, {})[path] = steps

    def read(self, events: Sequence[Any], now: float) -> Mapped:
        faults: Faults = {}
        if set(map(type, events)) != {dict}:
            faults = {row: "not an object" for row, one in enumerate(events) if not isinstance(one, Mapping)}
            events = [{} if row in faults else one for row, one in enumerate(events)]
        cells = {}
        keys: set[Any] = set().union(*events)
        for root in self._paths.keys() & keys:
            column = [event.get(root, UNSET) for event in events]
            for path, steps in self._paths[root].items():
                cells[path] = to_builtins(dig(column, steps))
        noted = len(self._report.notes)
        chunk = TableChunk(cells, range(len(events)), self._sources)
        if any(map(is_suspect, keys)):
            faults |= self._mapping.misspelt(
                {row: events[row] for row in self._mapping.without_publisher(chunk)}
            )
        mapped = self._mapping.apply(chunk, now, faults)
        self._mapping.note_mixed_types()
        for note in self._report.notes[noted:]:
            logger.warning("%s", note)
        return mapped


@lru_cache(maxsize=16)
def _reader_for(settings: bytes) -> _DictReader:
    """Making one takes longer than reading a few events. Settings have no hash, so JSON is the key."""
    return _DictReader(msgspec.json.decode(settings, type=EventSettings))


def _from_frame(frame: Any, settings: EventSettings, now: float) -> tuple[EventBatch, list[Rejection]]:
    from stream_app.events.files.history import mapped_chunks

    report = ReadReport()
    batches, rejections = [EventBatch([], [], [], np.empty(0))], []
    for chunk, mapped in mapped_chunks(frame, settings, report, now) if len(frame) else ():
        batches.append(mapped.batch)
        rejections += [Rejection(chunk.lines[row] - 1, why) for row, why in sorted(mapped.faults.items())]
    report.warn()
    return EventBatch.join(batches), rejections
