"""Events, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd, itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events.schema import COLUMNS, EventColumns
from stream_app.events.schema import DEFAULT_PUBLISHER as DEFAULT_PUBLISHER
from walker_ext.viewers.event import EventType


@dataclass(frozen=True, slots=True)
class EventBatch(EventColumns):
    """Valid events, in the order in which they count."""

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """One or more batches, one after the other."""
        columns: dict[str, Any] = {}
        for name, field in COLUMNS.items():
            if all(getattr(batch, name) is None for batch in batches):
                continue
            parts = [batch.filled(name) for batch in batches]
            dtype = field.kind.dtype
            columns[name] = np.concatenate(parts, dtype=dtype) if dtype else reduce(iadd, parts, [])
        return cls(**columns)

    def __len__(self) -> int:
        return len(self.timestamp)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        """The events in a slice, or at an array of positions."""
        return type(self)(**{name: _pick(column, rows) for name, column in self.columns().items()})

    def columns(self) -> dict[str, Any]:
        """Those that any event has, by name."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def filled(self, name: str) -> Any:
        """A column, even one that no event has."""
        kind = COLUMNS[name].kind
        if (column := getattr(self, name)) is not None:
            return column
        return np.full(len(self), kind.unknown, kind.dtype) if kind.dtype else [kind.unknown] * len(self)

    def is_play(self) -> NDArray[np.bool_]:
        return self.filled("type") == EventType.PLAY_EVENT

    def plays(self) -> Self:
        """Just the plays. A batch that holds nothing else is not copied."""
        if self.type is None or not self.type.any():
            return self
        return self[np.flatnonzero(self.is_play())]


def _pick(column: Any, rows: slice | NDArray[np.intp]) -> Any:
    if isinstance(rows, slice) or isinstance(column, np.ndarray):
        return column[rows]
    # In one loop in C, where cache misses overlap. `itemgetter` gives no tuple for fewer than two.
    return list(itemgetter(*rows.tolist())(column)) if len(rows) > 1 else [column[row] for row in rows]
