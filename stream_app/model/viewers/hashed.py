"""Events as the kernels read them: a row of numbers for each, with its ids hashed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch
from stream_app.model.ids import hash_encoded, hash_facet, hash_ids
from stream_app.model.state.memory import Array
from walker_ext.text.columns import END, gather, integers
from walker_ext.viewers.event import EVENT

_OPAQUE = np.dtype((np.void, EVENT.itemsize))  # which numpy copies whole, and not field by field


@dataclass(frozen=True, slots=True)
class PackedIds:
    """Ids in UTF-8, each followed by a byte that no UTF-8 holds. A selection shares its text."""

    text: bytes
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, ids: Sequence[bytes]) -> Self:
        return cls.read(END.join([*ids, b""]))

    @classmethod
    def read(cls, text: bytes) -> Self:
        return cls(text, np.flatnonzero(np.frombuffer(END + text, np.uint8)[:-1] == ord(END)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One or more, one after the other. The result's text holds just its ids, in order."""
        texts, starts = zip(*(gather(part.text, part.starts) for part in parts), strict=True)
        shifts = accumulate(map(len, texts), initial=0)
        return cls(b"".join(texts), np.concatenate(list(map(np.add, starts, shifts))))

    def __getitem__(self, chosen: slice | NDArray[np.integer]) -> Self:
        return type(self)(self.text, self.starts[chosen])

    def decode(self) -> list[str]:
        return list(map(bytes.decode, gather(self.text, self.starts)[0].split(END)[:-1]))


@dataclass(frozen=True, slots=True)
class HashedEvents:
    """No Python object stands for an event.

    Ids that wait in a merge are freed out of order. That scatters the allocator's memory, and makes each id
    that is decoded later a cache miss.
    """

    rows: Array  # of EVENT; `publisher` is an index into `publishers`
    publishers: list[str]
    videos: PackedIds  # each row's, for the few videos that turn out to be new

    @classmethod
    def of(cls, batch: EventBatch) -> Self:
        rows = np.zeros(len(batch), EVENT)
        publishers = list(dict.fromkeys(batch.publisher))
        if len(publishers) > 1:
            rows["publisher"] = _look_up(batch.publisher, {name: i for i, name in enumerate(publishers)})
        videos = list(map(str.encode, batch.video))
        rows["viewer"], rows["video"] = hash_ids(batch.viewer), hash_encoded(videos, len(videos))
        rows["time"] = batch.timestamp
        rows["progress"] = np.nan if batch.progress is None else batch.progress
        if batch.autoplay is not None:
            rows["autoplay"] = batch.autoplay
        if batch.play is not None:
            rows["play"] = hash_ids(batch.play)
        for facet, values in enumerate([batch.country, batch.device]):
            if values is not None:
                rows["facets"][:, facet] = _look_up(values, {v: hash_facet(v, facet) for v in set(values)})
        return cls(rows, publishers, PackedIds.of(videos))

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
        return cls(rows, list(numbers), PackedIds.join([part.videos for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | NDArray[np.intp]) -> Self:
        rows = self.rows[chosen] if isinstance(chosen, slice) else self.rows.take(chosen)
        return type(self)(rows, self.publishers, self.videos[chosen])


def _look_up(values: Sequence[str], codes: dict[str, int]) -> NDArray[np.int64]:
    return integers(codes.__getitem__, values, len(values))
