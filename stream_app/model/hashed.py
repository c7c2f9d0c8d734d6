"""Events as the kernels read them: a row of numbers for each, with its ids hashed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch
from stream_app.model.ids import hash_encoded, hash_facet, hash_ids
from stream_app.model.memory import Array
from walker_ext.tables import EVENT

_OPAQUE = np.dtype((np.void, EVENT.itemsize))  # which numpy copies whole, and not field by field


@dataclass(frozen=True, slots=True)
class HashedEvents:
    """No Python object stands for an event.

    Ids that wait in a merge are freed out of order. That scatters the allocator's memory, and makes each id
    that is decoded later a cache miss.
    """

    rows: Array  # of EVENT; `publisher` is an index into `publishers`
    publishers: list[str]
    videos: NDArray[np.bytes_]  # each row's id in UTF-8, for the few videos that turn out to be new

    @classmethod
    def of(cls, batch: EventBatch) -> Self:
        rows = np.zeros(len(batch), EVENT)
        publishers = list(dict.fromkeys(batch.publisher))
        if len(publishers) > 1:
            rows["publisher"] = _look_up(batch.publisher, {name: i for i, name in enumerate(publishers)})
        videos = list(map(str.encode, batch.video))
        rows["viewer"], rows["video"] = hash_ids(batch.viewer), hash_encoded(videos)
        rows["time"] = batch.timestamp
        rows["progress"] = np.nan if batch.progress is None else batch.progress
        if batch.autoplay is not None:
            rows["autoplay"] = batch.autoplay
        if batch.play is not None:
            rows["play"] = hash_ids(batch.play)
        for facet, values in enumerate([batch.country, batch.device]):
            if values is not None:
                rows["facets"][:, facet] = _look_up(values, {v: hash_facet(v, facet) for v in set(values)})
        return cls(rows, publishers, np.array(videos, np.bytes_))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One or more, one after the other. The result names only the publishers that it has events of."""
        numbers: dict[str, int] = {}
        columns = []
        for part in parts:
            renumbered = np.bincount(part.rows["publisher"])
            present = np.flatnonzero(renumbered).tolist()
            renumbered[present] = [numbers.setdefault(part.publishers[i], len(numbers)) for i in present]
            columns.append(renumbered[part.rows["publisher"]])
        rows = np.concatenate([part.rows.view(_OPAQUE) for part in parts]).view(EVENT)
        rows["publisher"] = np.concatenate(columns)
        return cls(rows, list(numbers), np.concatenate([part.videos for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | NDArray[np.intp]) -> Self:
        if isinstance(chosen, slice):
            return type(self)(self.rows[chosen], self.publishers, self.videos[chosen])
        return type(self)(self.rows.take(chosen), self.publishers, self.videos.take(chosen))


def _look_up(values: Sequence[str], codes: dict[str, int]) -> NDArray[np.int64]:
    return np.fromiter(map(codes.__getitem__, values), np.int64, len(values))
