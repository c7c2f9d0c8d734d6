"""Watch events, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import reduce
from operator import iadd, itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

DEFAULT_PUBLISHER = "default"

_UNKNOWN: dict[str, Any] = {
    "timestamp": np.float64("nan"),
    "progress": np.float32("nan"),
    "autoplay": np.False_,
}


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Valid events, in the order in which they count. An optional column is None when no event has it."""

    publisher: Sequence[str]
    viewer: Sequence[str]  # "" for a placeholder: the play counts as a view and links nothing
    video: Sequence[str]
    timestamp: NDArray[np.float64]  # epoch seconds
    progress: NDArray[np.float32] | None = None  # 0 to 1, NaN where unknown
    autoplay: NDArray[np.bool_] | None = None
    play: Sequence[str] | None = None  # "" where unknown, here and below
    country: Sequence[str] | None = None
    device: Sequence[str] | None = None
    variant: Sequence[str] | None = None

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """One or more batches, one after the other."""
        columns: list[Any] = []
        for field in fields(cls):
            parts = [getattr(batch, field.name) for batch in batches]
            if all(part is None for part in parts):
                columns.append(None)
                continue
            unknown = _UNKNOWN.get(field.name, "")
            parts = [
                [unknown] * len(b) if part is None else part for b, part in zip(batches, parts, strict=True)
            ]
            if isinstance(unknown, str):
                columns.append(reduce(iadd, parts, []))
            else:
                columns.append(np.concatenate([np.asarray(part, unknown.dtype) for part in parts]))
        return cls(*columns)

    def __len__(self) -> int:
        return len(self.timestamp)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        """The events in a slice, or at an array of positions."""
        columns = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(_pick(column, rows) for column in columns))


def _pick(column: Any, rows: slice | NDArray[np.intp]) -> Any:
    if column is None:
        return None
    if isinstance(rows, slice) or isinstance(column, np.ndarray):
        return column[rows]
    # In one loop in C, where cache misses overlap. `itemgetter` gives no tuple for fewer than two.
    return list(itemgetter(*rows.tolist())(column)) if len(rows) > 1 else [column[row] for row in rows]
