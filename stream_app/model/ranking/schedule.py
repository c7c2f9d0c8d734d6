"""Which lists a tick ranks."""

import numpy as np

from stream_app.model.ids import Slots
from stream_app.model.state.memory import Memory, slices
from walker_ext.ranking import schedule as kernel
from walker_ext.state.tables import SLOW_SCALE, Flag

_PUBLISHERS_PER_SLICE = 256
_WORTH_SORTING = 256
# A wait weighs as much as a video's first link once it is so many times what the whole queue would take.
_PATIENCE = 2


class Schedule:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._queue = memory.arrays["due"]
        self._owners = memory.videos["id"]["publisher"]

    def update_trending(self) -> Slots:
        """Returns the publishers with news. This also makes some of their stale lists due."""
        tables = self._memory.tables
        publishers = np.empty(tables.active, np.int32)
        kernel.take_active(tables, publishers)
        for part in slices(len(publishers), _PUBLISHERS_PER_SLICE):
            with self._memory.lock:
                self._memory.popular.measure_pools(publishers[part])
                kernel.update_trending(tables, publishers[part])
        return publishers

    def choose(self, budget: int) -> Slots:
        """The urgent lists, and at most `budget` others."""
        due = self._queue[: self._memory.tables.due].copy()
        if len(due) > budget:
            due = self._most_deserving(due, budget)
        if len(due) > _WORTH_SORTING:  # a publisher's ranker and videos then stay in the cache
            due = due[np.argsort(self._owners[due], kind="stable")]
        return due

    def close(self, ranked: Slots) -> None:
        kernel.close_tick(self._memory.tables, ranked)

    def _most_deserving(self, due: Slots, budget: int) -> Slots:
        """Publishers take turns, each with the videos that changed most for their size and waited longest."""
        videos = self._memory.videos
        urgent = videos["id"]["flags"][due] & int(Flag.URGENT) > 0
        others = due[~urgent]
        if len(others) <= budget:
            return due
        surprise = videos["change"][others] / np.sqrt(1 + videos["tally"]["views"][others, SLOW_SCALE])
        waited = self._memory.header["ticks"].astype(np.uint32) - videos["queued_at"][others]
        overdue = waited / (_PATIENCE * len(others) / budget)
        # Each sort key is a whole number, with a fraction that falls as the claim grows.
        order = np.argsort(self._owners[others] + 1 / (2 + surprise + overdue**2))
        owners = self._owners[others[order]]
        turns = np.arange(len(order)) - np.searchsorted(owners, owners)
        chosen = order[np.argpartition(turns + 1 / (2.0 + waited[order]), budget)[:budget]]
        return np.concatenate([due[urgent], others[chosen]])
