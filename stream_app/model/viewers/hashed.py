"""Events as the kernels read them: a row of numbers for each, with its ids hashed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch
from stream_app.events.schema import COLUMNS, ColumnKind
from stream_app.model.ids import hash_encoded, hash_facet, hash_ids
from stream_app.model.state.memory import Array
from walker_ext.text.columns import END, gather, integers
from walker_ext.viewers.event import EVENT, EventType

_OPAQUE = np.dtype((np.void, EVENT.itemsize))  # which numpy copies whole, and not field by field
_FOR_KERNELS = {name: field for name, field in COLUMNS.items() if field.member}
_BETWEEN = "\0"  # which no id holds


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
    # Each row's video, for the few that turn out to be new; or an impression's videos, with _BETWEEN them.
    videos: PackedIds

    @classmethod
    def of(cls, batch: EventBatch) -> Self:
        rows = np.zeros(len(batch), EVENT)
        publishers = list(dict.fromkeys(batch.publisher))
        if len(publishers) > 1:
            rows["publisher"] = _look_up(batch.publisher, {name: i for i, name in enumerate(publishers)})
        for name, field in _FOR_KERNELS.items():
            column = getattr(batch, name)
            if column is None:
                if field.kind.unknown:  # else the zeros will do
                    rows[field.member] = field.kind.unknown
            elif field.facet is not None:
                codes = {value: hash_facet(value, field.facet) for value in set(column)}
                rows[field.member][:, field.facet] = _look_up(column, codes)
            else:
                rows[field.member] = hash_ids(column) if field.kind is ColumnKind.TEXT else column
        videos = list(map(str.encode, batch.video))
        rows["video"] = hash_encoded(videos, len(videos))
        for row, shown in enumerate(batch.videos or ()):
            if shown:
                videos[row] = _BETWEEN.join(shown).encode()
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

    def shown(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Hashes and offsets: `hashes[offsets[row] : offsets[row + 1]]` is what a row showed, in order.

        The range is empty for any row but an impression. Each call hashes the ids again.
        """
        offsets = np.zeros(len(self) + 1, np.int64)
        impressions = np.flatnonzero(self.rows["type"] == EventType.IMPRESSION_EVENT)
        if not len(impressions):
            return np.empty(0, np.uint64), offsets
        lists = [text.split(_BETWEEN) if text else [] for text in self.videos[impressions].decode()]
        offsets[impressions + 1] = list(map(len, lists))
        return hash_ids(list(chain.from_iterable(lists))), offsets.cumsum()


def _look_up(values: Sequence[str], codes: dict[str, int]) -> NDArray[np.int64]:
    return integers(codes.__getitem__, values, len(values))
