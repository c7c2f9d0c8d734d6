"""Watch events, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

DEFAULT_PUBLISHER = "default"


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

    def __len__(self) -> int:
        return len(self.timestamp)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        """The events in a slice, or at an array of positions."""
        columns = (getattr(self, field.name) for field in fields(self))
        return type(self)(
            *(
                None
                if column is None
                else column[rows]
                if isinstance(rows, slice) or isinstance(column, np.ndarray)
                else [column[row] for row in rows.tolist()]
                for column in columns
            )
        )  # type: ignore[arg-type]
