"""Whether rows run from the newest to the oldest. If they do, those that share a time run backwards too."""

from operator import ne

import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import EventBatch

ONE_WAY = 0.9  # of the changes of time in a stretch of rows, for it to count as rising or as falling
ORDERLY = 0.8  # of all changes that must lie in such stretches. In a shuffled file, some fall by chance
GROUPED = 2  # rows in a viewer's stretch, on average, where a file goes viewer by viewer

Signs = NDArray[np.int8]  # for each row: 1 where time rises, -1 where it falls, and 0 where nothing shows it


class RowDirection:
    """Sees the batches of a source in its own order."""

    def __init__(self) -> None:
        self._last_time: float | None = None
        self._changes = self._rising = self._falling = (
            0  # of time: all, and those in stretches that go one way
        )

    def observe(self, batch: EventBatch) -> Signs:
        """The direction of each row's stretch: its viewer's rows if they stand together, else the batch."""
        times = batch.timestamp
        steps = np.sign(np.diff(times, prepend=times[0] if self._last_time is None else self._last_time))
        self._last_time, starts = float(times[-1]), np.zeros(1, np.intp)
        if steps[1:].min(initial=0) < 0 < steps[1:].max(initial=0):
            is_first = np.fromiter(map(ne, batch.viewer, [None, *batch.viewer]), np.bool_, len(batch))
            if GROUPED * is_first.sum() <= len(batch) and steps[~is_first].any():
                steps[is_first], starts = 0, np.flatnonzero(is_first)
        rises, falls = (np.add.reduceat(moves, starts, dtype=np.int64) for moves in (steps > 0, steps < 0))
        changes = rises + falls
        signs = (rises >= ONE_WAY * changes).astype(np.int8) - (falls >= ONE_WAY * changes)
        self._changes += int(changes.sum())
        self._rising += int(changes[signs > 0].sum())
        self._falling += int(changes[signs < 0].sum())
        return np.repeat(signs, np.diff(starts, append=len(batch)))

    @property
    def any_falls(self) -> bool:
        """Whether any rows are to be read backwards, now that all have been seen."""
        return self._falling > 0 and self._rising + self._falling >= ORDERLY * self._changes

    @property
    def usual(self) -> int:
        """The sign for rows that show none of their own."""
        return -1 if self._falling > self._rising else 1
