"""Partitions merged into one stream by time, each keeping its own order."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch
from stream_app.model.viewers.hashed import HashedEvents

# An event waits no longer than any of the next few in its partition. So a wrong timestamp, or a short run
# of them, holds nothing up, and a sorted partition is merged by its true times. A power of two.
LOOK_AHEAD = 16


@dataclass(frozen=True, slots=True)
class Events:
    """A batch, and where in the events topic each of its rows came from."""

    batch: HashedEvents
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
            HashedEvents.join([part.batch for part in parts]),
            np.concatenate([part.partition for part in parts]),
            np.concatenate([part.offset for part in parts]),
        )


NO_EVENTS = Events(
    HashedEvents.of(EventBatch([], [], [], np.empty(0))), np.empty(0, np.int32), np.empty(0, np.int64)
)


def group_rows(labels: NDArray[np.integer]) -> dict[int, slice | NDArray[np.intp]]:
    """The rows that have each label, in order: as a slice, which is cheaper, where they are adjacent."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
    return {
        int(labels[rows[0]]): slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        for rows in groups
    }


class _Queue:
    """One partition's events that have not had their turn, in the parts that they came in."""

    def __init__(self) -> None:
        self._parts: deque[Events] = deque()
        self._first = 0  # the rows of the first part that are gone
        self._times = np.empty(0)
        self.turns = np.empty(0)  # when each goes: never falling, so that the order holds

    @property
    def head(self) -> int:
        return int(self._parts[0].offset[self._first])

    @property
    def horizon(self) -> float:
        """The last turn that events still to come cannot bring forward."""
        return float(self.turns[max(0, len(self.turns) - LOOK_AHEAD)])

    def add(self, events: Events) -> None:
        self._parts.append(events)
        self._times = np.concatenate([self._times, events.batch.rows["time"]])
        turns = self._times.copy()
        for step in (1 << power for power in range(LOOK_AHEAD.bit_length() - 1)):
            turns[:-step] = np.minimum(turns[:-step], turns[step:])
        self.turns = np.maximum.accumulate(turns)

    def take(self, count: int) -> list[Events]:
        self._times, self.turns = self._times[count:], self.turns[count:]
        taken = []
        while count:
            part = self._parts[0]
            stop = min(self._first + count, len(part))
            taken.append(part if stop - self._first == len(part) else part[self._first : stop])
            count, self._first = count - (stop - self._first), stop % len(part)
            if not self._first:
                self._parts.popleft()
        return taken


class Merge:
    """For sorted partitions the result is the sorted log, however they were cut into fetches."""

    def __init__(self) -> None:
        self._queues: dict[int, _Queue] = defaultdict(_Queue)

    def add(self, events: Events) -> None:
        for partition, rows in group_rows(events.partition).items():
            self._queues[partition].add(events[rows])

    def heads(self) -> dict[int, int]:
        """The offset of the first event that is held back, in each partition that has one."""
        return {partition: queue.head for partition, queue in self._queues.items()}

    def release(self, awaited: Collection[int], limit: int) -> Events:
        """Up to `limit` events that nothing still to come from the `awaited` partitions should precede."""
        if not self._queues or any(partition not in self._queues for partition in awaited):
            return NO_EVENTS
        horizon, slowest = min(((self._queues[each].horizon, each) for each in awaited), default=(np.inf, 0))
        queues = sorted(self._queues.items())
        # Of equal times, the lower partition's go first.
        ripe = [
            queue.turns[
                : min(limit, queue.turns.searchsorted(horizon, "right" if each <= slowest else "left"))
            ]
            for each, queue in queues
        ]
        lengths = np.array(list(map(len, ripe)))
        firsts = np.argsort(np.concatenate(ripe), kind="stable")[:limit]
        sources = np.repeat(np.arange(len(queues)), lengths)[firsts]
        counts = np.bincount(sources, minlength=len(queues))
        parts = []
        for (partition, queue), count in zip(queues, counts.tolist(), strict=True):
            parts += queue.take(count)
            if not len(queue.turns):
                del self._queues[partition]
        events, left = Events.join(parts), lengths - counts
        return events if np.count_nonzero(counts) <= 1 else events[firsts - (left.cumsum() - left)[sources]]
