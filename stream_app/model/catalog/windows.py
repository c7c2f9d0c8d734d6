"""Availability windows, which follow the wall clock."""

import heapq
import math

from stream_app.events import CatalogRecord

Key = tuple[str, str]  # publisher, video


def next_moment(record: CatalogRecord, clock: float) -> float | None:
    """When `record.is_open` must be asked again: -inf for as soon as the clock is known, None for never."""
    moments = [moment for moment in (record.available_from, record.available_until) if moment is not None]
    if not moments or record.is_withheld:
        return None
    if clock == -math.inf:
        return clock
    return min((moment for moment in moments if moment > clock), default=None)


class Calendar:
    """At most one coming moment for each video."""

    def __init__(self, moments: dict[Key, float] | None = None) -> None:
        self.moments = moments or {}
        self._rebuild()

    def set(self, key: Key, moment: float | None) -> None:
        if moment is None:
            self.moments.pop(key, None)
        elif self.moments.get(key) != moment:
            self.moments[key] = moment
            heapq.heappush(self._heap, (moment, key))
        if len(self._heap) > 2 * len(self.moments):  # moments that were moved stay in the heap until now
            self._rebuild()

    def first(self) -> float:
        while self._heap and self.moments.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def take_due(self, now: float) -> list[Key]:
        due = []
        while self.first() <= now and self._heap:
            _, key = heapq.heappop(self._heap)
            del self.moments[key]
            due.append(key)
        return due

    def _rebuild(self) -> None:
        self._heap = [(moment, key) for key, moment in self.moments.items()]
        heapq.heapify(self._heap)
