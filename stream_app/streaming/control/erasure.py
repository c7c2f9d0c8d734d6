"""Keeps out erased events that their timestamps would let in, since a player's clock may run ahead."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from stream_app.streaming.control.commands import Command, EraseCommand
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.cluster import Offsets, Watermarks


class ErasureFilter:
    """Drops the events of an erased publisher or viewer that the topic held at the time of the erasure."""

    def __init__(self, source: Watermarks) -> None:
        self._source = source
        self._publishers: dict[str, Offsets] = {}
        self._viewers: dict[int, dict[str, Offsets]] = defaultdict(dict)  # by hash, then publisher
        self._furthest: Offsets = {}

    def add(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if isinstance(command, EraseCommand) and command.source_id == self._source.id:
                erased = self._publishers if command.viewer is None else self._viewers[command.viewer]
                erased[command.publisher] = _further(erased.get(command.publisher, {}), command.ends)
                self._furthest = _further(self._furthest, command.ends)

    def filter(self, events: Events) -> Events:
        return events.where(~self.erased(events))

    def erased(self, events: Events) -> NDArray[np.bool_]:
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


def _further(one: Offsets, other: Offsets) -> Offsets:
    return one | {partition: max(end, one.get(partition, 0)) for partition, end in other.items()}
