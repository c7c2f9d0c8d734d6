"""The inverted index over titles, tags and descriptions: one document for each video that has any."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from stream_app.events import CatalogRecord
from stream_app.model.catalog.episodes import GUESS, episode_of
from stream_app.model.catalog.text import Numbering, fold, fold_lines, numbering_of, serial_of
from stream_app.model.ids import Slots
from stream_app.model.state.memory import reserve, slices
from walker_ext.text.postings import CHAIN, DOCUMENT, ENTRY, MATCHES, ROW_TERMS, Postings, extract

Rows = NDArray[np.int32]  # of documents

# Characters read of each field. A document keeps only ROW_TERMS terms, so more would add time alone.
_MAX_TEXT = 2000
_LINKED = 1024  # documents at once; the table of chains is made ready for all their terms to be new
_MAX_LOAD = 0.7  # of the table of chains; linear probing slows sharply beyond


class Matches(NamedTuple):
    """Shortlists of shape (documents, MATCHES), in no order. -1 and 0 fill the gaps."""

    rows: Rows
    onward: NDArray[np.float32]
    back: NDArray[np.float32]


def _numbering(record: CatalogRecord, folded_title: str) -> Numbering:
    """That of its episode, where the series is beyond doubt."""
    episode = episode_of(record)
    if (
        episode is None
        or episode.episode is None
        or len(episode.names) > 1
        or episode.names[0].startswith(GUESS)
    ):
        return numbering_of(folded_title)
    return Numbering(xxh32_intdigest(episode.names[0].encode()) or 1, episode.season, episode.episode)


def _tags_line(record: CatalogRecord) -> str:
    """A tag is one term, however many words it has. So is the series."""
    tags = dict.fromkeys((record.series, *record.tags)) if record.series else record.tags
    return " ".join("".join(filter(str.isalnum, tag)) or tag for tag in tags)


class TextIndex:
    """Documents of all publishers. Each publisher is an owner, with terms and frequencies of its own.

    A document has the video's `slot`; whether it is `offered` as a neighbour; and two fields that are
    `ContentSimilarity`'s own, `floor` and `waiting`. A free row has owner 0.
    """

    def __init__(self, slots: int) -> None:
        """`slots` is the limit on videos. It keeps the entries' numbers within 32 bits."""
        self.documents: NDArray[np.void] = reserve(slots, DOCUMENT)
        self.sizes = np.zeros(1, np.int32)  # documents of each owner
        self._entries: NDArray[np.void] = reserve((slots, ROW_TERMS), ENTRY)
        self._chains: NDArray[np.void] = np.zeros(1, CHAIN)
        self._row_after = reserve(slots + 1, np.int32)  # by slot: its row + 1, so that 0 is none
        self._free = array("i")
        self._used = 0
        self._terms = 0

    def new_owner(self) -> int:
        self.sizes = np.append(self.sizes, np.int32(0))
        return len(self.sizes) - 1

    def rows_of(self, slots: Slots) -> Rows:
        """-1 where a slot has no document, or is itself -1."""
        return self._row_after[slots] - 1  # the last cell is no slot's

    def owned_by(self, owners: NDArray[np.int32]) -> Rows:
        """A pass over all documents."""
        return np.flatnonzero(np.isin(self.documents["owner"][: self._used], owners)).astype(np.int32)

    def add(self, owner: int, slots: Slots, records: Sequence[CatalogRecord]) -> None:
        rows = self._allocate(len(slots))
        titles = [record.title[:_MAX_TEXT] for record in records]
        numberings = map(_numbering, records, fold_lines(titles).splitlines())
        self.documents[list(Numbering._fields)][rows] = list(numberings)
        self.documents["serial"][rows] = [serial_of(record.video_id) for record in records]
        texts = (
            text
            for title, record in zip(titles, records, strict=True)
            for text in (title, _tags_line(record)[:_MAX_TEXT], record.description[:_MAX_TEXT])
        )
        extract(fold(texts), rows, self.documents, self._entries)
        self._link(owner, slots, rows)

    def copy(self, owner: int, slots: Slots, other: "TextIndex", theirs: Rows) -> Rows:
        rows = self._allocate(len(slots))
        self.documents[rows], self._entries[rows] = other.documents[theirs], other._entries[theirs]
        self._link(owner, slots, rows)
        return rows

    def remove(self, rows: Rows) -> None:
        self._terms -= self._postings().unlink(rows)
        self._row_after[self.documents["slot"][rows]] = 0
        np.subtract.at(self.sizes, self.documents["owner"][rows], 1)
        self.documents[rows] = self._entries[rows] = 0
        self._free.extend(rows.tolist())

    def match(self, rows: Rows) -> Matches:
        """The offered documents most like each of `rows`. Its cost does not depend on the index's size."""
        shape = len(rows), MATCHES
        matches = Matches(
            np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        )
        self._postings().match(rows, self._catalog_sizes(rows), *matches)
        return matches

    def nearby(self, rows: Rows) -> Rows:
        """All documents that a search from `rows` meets, however unlike."""
        marks = np.zeros(self._used, np.uint8)
        self._postings().mark_nearby(rows, self._catalog_sizes(rows), marks)
        return np.flatnonzero(marks.view(bool)).astype(np.int32)

    def state(self) -> dict[str, NDArray[Any]]:
        return {
            "documents": self.documents[: self._used].view(np.uint8),
            "entries": self._entries[: self._used].view(np.uint8),
            "chains": self._chains.view(np.uint8),
            "sizes": self.sizes,
            "free": np.array(self._free, np.int32),
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        documents = arrays["documents"].view(DOCUMENT)
        self._used = len(documents)
        self.documents[: self._used] = documents
        self._entries[: self._used].view(np.uint8)[:] = arrays["entries"]
        self._chains = np.array(arrays["chains"]).view(CHAIN)
        self.sizes = np.array(arrays["sizes"])
        self._free = array("i", arrays["free"].tolist())
        self._terms = int(np.count_nonzero(self._chains["length"]))
        rows = np.flatnonzero(documents["owner"])
        self._row_after[documents["slot"][rows]] = rows + 1

    def _postings(self) -> Postings:
        return Postings(self.documents, self._entries, self._chains)

    def _catalog_sizes(self, rows: Rows) -> NDArray[np.float32]:
        return self.sizes[self.documents["owner"][rows]].astype(np.float32)

    def _allocate(self, count: int) -> Rows:
        rows = [self._free.pop() for _ in range(min(count, len(self._free)))]
        first, self._used = self._used, self._used + count - len(rows)
        return np.array([*rows, *range(first, self._used)], np.int32)

    def _link(self, owner: int, slots: Slots, rows: Rows) -> None:
        self.documents["slot"][rows], self.documents["owner"][rows] = slots, owner
        self._row_after[slots] = rows + 1
        self.sizes[owner] += len(rows)
        for part in slices(len(rows), _LINKED):
            cells = int((self._terms + len(rows[part]) * ROW_TERMS) / _MAX_LOAD)
            if cells > len(self._chains):
                old, self._chains = self._chains, reserve(1 << cells.bit_length(), CHAIN)
                self._postings().rehash(old)
            self._terms += self._postings().link(rows[part])
