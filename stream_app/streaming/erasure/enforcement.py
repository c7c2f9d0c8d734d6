"""The erasures in force for one model: what it forgets, and what stays out of it."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from stream_app.engine import Engine
from stream_app.model.viewers.admission import Admission
from stream_app.storage import Erasure
from stream_app.streaming.control.commands import EraseCommand
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.cluster import Offsets, Watermarks, furthest
from walker_ext.viewers.event import EventType


class Erasures:
    """Applies erasures to a model that reads the topic `source`. Applying one twice is harmless.

    The model refuses erased events by their timestamps. But a player's clock may run ahead, so `covers` also
    knows them by their offsets: all that the topic held at the time of the erasure.
    """

    def __init__(self, model: Engine | Admission, source: Watermarks) -> None:
        self._model, self._source = model, source
        self._erased_until: dict[str, float] = {}  # by publisher
        self._publishers: dict[str, Offsets] = {}
        self._viewers: dict[int, dict[str, Offsets]] = defaultdict(dict)  # by hash, then publisher
        self._furthest: Offsets = {}
        self.applied: list[Erasure] = []

    def apply(self, command: EraseCommand) -> None:
        publisher, viewer, until = command.publisher, command.viewer, command.until
        self._model.erase(publisher, viewer, until)
        self.applied.append((publisher, viewer, until))
        if viewer is None:
            self._erased_until[publisher] = max(until, self._erased_until.get(publisher, until))
        if command.source_id == self._source.id:
            erased = self._publishers if viewer is None else self._viewers[viewer]
            erased[publisher] = furthest(erased.get(publisher, {}), command.ends)
            self._furthest = furthest(self._furthest, command.ends)

    def covers_record(self, publisher: str, written: float) -> bool:
        """Whether a catalogue record of that time went with its publisher."""
        return written <= self._erased_until.get(publisher, -math.inf)

    def covers(self, events: Events) -> NDArray[np.bool_]:
        rows, names = events.batch.rows, events.batch.publishers
        erased = np.zeros(len(events), bool)
        if not (self._furthest and events.before(self._furthest).any()):
            return erased
        for number, name in enumerate(names):
            if name in self._publishers:
                erased |= (rows["publisher"] == number) & events.before(self._publishers[name])
        for row, viewer in enumerate(rows["viewer"].tolist()):
            if viewer in self._viewers:
                ends = self._viewers[viewer].get(names[rows["publisher"][row]], {})
                erased[row] |= events.offset[row] < ends.get(int(events.partition[row]), 0)
        return erased

    def filter(self, events: Events) -> Events:
        """An erased login stays, stamped so that the engine refuses it and erases the earlier id too."""
        erased = self.covers(events)
        if not erased.any():
            return events
        logins = erased & (events.batch.rows["type"] == EventType.IDENTIFY_EVENT)
        kept = events[np.flatnonzero(~erased | logins)]
        kept.batch.rows["time"][logins[~erased | logins]] = 0
        return kept
