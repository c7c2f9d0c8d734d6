"""One publisher's catalogue records, packed."""

import math
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import asdict, astuple, replace
from xxhash import xxh3_64_hexdigest

from stream_app.events import CatalogRecord
from stream_app.model.catalog.titles import Titles, find_titles

_RUN = 2048  # titles folded together for search, and again when one of them changes


class _Card(CatalogRecord, frozen=True, array_like=True):
    """A record as it is kept: a digest, enough to notice an edit, stands in for the description."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Card).decode


def _unpack(card: bytes) -> CatalogRecord:
    return CatalogRecord(**asdict(replace(_decode(card), description="")))


class RecordStore:
    """Records outlive their videos' slots, so rules survive eviction. Others may read while one writes."""

    def __init__(
        self,
        videos: Iterable[str] = (),
        cards: Iterable[bytes] = (),
        named_by: dict[str, set[str]] | None = None,
    ) -> None:
        self._cards = list(cards)
        self._places = {video: place for place, video in enumerate(videos)}
        self._named_by = {video: set(editors) for video, editors in (named_by or {}).items()}
        # A cell for each run, filled by the first search. A change puts in a new cell, so that a search under
        # way can fill only the old one with old titles.
        self._runs: dict[int, list[Titles]] = {}

    def __iter__(self) -> Iterator[CatalogRecord]:
        return map(_unpack, self._cards)

    def get(self, video: str) -> CatalogRecord | None:
        """The record, without its description."""
        place = self._places.get(video)
        return None if place is None else _unpack(self._cards[place])

    def put(self, record: CatalogRecord) -> tuple[bool, bool]:
        """Whether the record differs from the one that it replaces, and whether its text does."""
        video, digest = record.video_id, xxh3_64_hexdigest(record.description.encode())
        card = _encode(astuple(replace(record, description=digest)))
        place = self._places.get(video)
        if place is None:
            place, retold = len(self._cards), True
            self._cards.append(card)
            self._places[video] = place
        elif card == self._cards[place]:
            return False, False
        else:
            old, self._cards[place] = _decode(self._cards[place]), card
            retold = (old.title, old.description, old.tags) != (record.title, digest, tuple(record.tags))
            for named in {*old.pinned, *old.blocked}:
                self._named_by[named].remove(video)
                if not self._named_by[named]:
                    del self._named_by[named]
        for named in (*record.pinned, *record.blocked):
            self._named_by.setdefault(named, set()).add(video)
        self._runs.pop(place // _RUN, None)
        return True, retold

    def naming(self, videos: Iterable[str]) -> list[str]:
        """The videos whose records pin or block any of these."""
        return sorted({holder for video in videos for holder in self._named_by.get(video, ())})

    def search(self, text: str) -> Iterator[CatalogRecord]:
        """The video with that id, then those with matching titles, best first."""
        exact = self._places.get(text.strip())
        if exact is not None:
            yield _unpack(self._cards[exact])
        runs = [self._run(number) for number in range(math.ceil(len(self._cards) / _RUN))]
        for place in find_titles(text, *runs):
            if place != exact:
                yield _unpack(self._cards[place])

    def contents(self) -> tuple[list[str], list[bytes], dict[str, set[str]]]:
        """The arguments that make an equal shelf."""
        return list(self._places), self._cards, self._named_by

    def _run(self, number: int) -> Titles:
        cell = self._runs.setdefault(number, [])
        if not cell:
            cell.append(
                Titles(_decode(card).title for card in self._cards[number * _RUN : (number + 1) * _RUN])
            )
        return cell[0]
