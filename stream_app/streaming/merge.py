"""Partitions merged into one stream by time, each keeping its own order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch

# An event waits no longer than any of the next few in its partition. So a wrong timestamp, or a short run
# of them, holds nothing up, and a sorted partition is merged by its true times. A power of two.
LOOK_AHEAD = 16


@dataclass(frozen=True, slots=True)
class Events:
    """A batch, and where in the events topic each of its rows came from."""

    batch: EventBatch
    partition: NDArray[np.int32]
    offset: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return type(self)(self.batch[rows], self.partition[rows], self.offset[rows])

    def where(self, keep: NDArray[np.bool_]) -> Self:
        return self if keep.all() else self[np.flatnonzero(keep)]

    def before(self, offsets: dict[int, int]) -> NDArray[np.bool_]:
        """For each row, whether it lies before its partition's offset."""
        limits = [offsets.get(partition, 0) for partition in range(self.partition.max(initial=0) + 1)]
        return self.offset < np.array(limits)[self.partition]

    @staticmethod
    def join(parts: "Sequence[Events]") -> "Events":
        parts = [part for part in parts if len(part)]
        if len(parts) <= 1:
            return parts[0] if parts else NO_EVENTS
        return Events(
            EventBatch.join([part.batch for part in parts]),
            np.concatenate([part.partition for part in parts]),
            np.concatenate([part.offset for part in parts]),
        )


NO_EVENTS = Events(EventBatch([], [], [], np.empty(0)), np.empty(0, np.int32), np.empty(0, np.int64))


def group_rows(labels: NDArray[np.integer]) -> dict[int, slice | NDArray[np.intp]]:
    """The rows that have each label, in order: as a slice, which is cheaper, where they are adjacent."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
    return {
        int(labels[rows[0]]): slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        for rows in groups
    }


class _Queue:
    """One partition's events that have not had their turn."""

    def __init__(self, events: Events) -> None:
        self._events, self._first = events, 0
        turns = events.batch.timestamp.copy()
        for step in (1 << power for power in range(LOOK_AHEAD.bit_length() - 1)):
            turns[:-step] = np.minimum(turns[:-step], turns[step:])
        self.turns = np.maximum.accumulate(turns)  # when each goes: never falling, so the order holds

    @property
    def head(self) -> int:
        return int(self._events.offset[self._first])

    @property
    def horizon(self) -> float:
        """The last turn that events still to come cannot bring forward."""
        return float(self.turns[max(0, len(self.turns) - LOOK_AHEAD)])

    def take(self, count: int) -> Events:
        self._first += count
        self.turns = self.turns[count:]
        return self._events[self._first - count : self._first]


class Merge:
    """For sorted partitions the result is the sorted log, however they were cut into fetches."""

    def __init__(self) -> None:
        self._queues: dict[int, _Queue] = {}

    def add(self, events: Events) -> None:
        for partition, rows in group_rows(events.partition).items():
            held = self._queues.get(partition)
            earlier = held.take(len(held.turns)) if held else NO_EVENTS
            self._queues[partition] = _Queue(Events.join([earlier, events[rows]]))

    def heads(self) -> dict[int, int]:
        """The offset of the first event that is held back, in each partition that has one."""
        return {partition: queue.head for partition, queue in self._queues.items()}

    def release(self, awaited: Collection[int]) -> Events:
        """The events that nothing still to come from the `awaited` partitions should precede."""
        if any(partition not in self._queues for partition in awaited):
            return NO_EVENTS
        horizon, slowest = min(((self._queues[each].horizon, each) for each in awaited), default=(np.inf, 0))
        parts, turns = [], []
        for partition, queue in sorted(self._queues.items()):
            # Of equal times, the lower partition's go first.
            if count := int(queue.turns.searchsorted(horizon, "right" if partition <= slowest else "left")):
                turns.append(queue.turns[:count])
                parts.append(queue.take(count))
            if not len(queue.turns):
                del self._queues[partition]
        events = Events.join(parts)
        return events if len(parts) <= 1 else events[np.argsort(np.concatenate(turns), kind="stable")]
