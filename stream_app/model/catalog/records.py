"""One publisher's catalogue records, packed."""

import math
from collections.abc import Iterable, Iterator
from operator import attrgetter

import msgspec

from stream_app.events import CatalogRecord, MergedRecord
from stream_app.model.catalog.search import TitleBlock, group_titles, in_episode_order

_BLOCK = 2048  # titles folded together for search, and again when one of them changes
_searched = attrgetter("title", "series")


class StoredRecord(msgspec.Struct, frozen=True, array_like=True, gc=False):
    merged: MergedRecord
    arrived: float | None = None  # when it was first not withheld, if it was a new upload; else 0


class SavedRecords(msgspec.Struct):
    """A `RecordStore` in a snapshot."""

    videos: list[str] = []
    packed: list[bytes] = []  # a `StoredRecord` for each video
    named_by: dict[str, set[str]] = {}  # the videos that pin or block each one


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(StoredRecord).decode


class RecordStore:
    """Records outlive their videos' slots, so rules survive eviction. Others may read while one writes."""

    def __init__(self, saved: SavedRecords) -> None:
        self._packed = list(saved.packed)
        self._places = {video: place for place, video in enumerate(saved.videos)}
        self._named_by = {video: set(holders) for video, holders in saved.named_by.items()}
        # A cell for each block, filled by the first search. A change puts in a new cell, so that a search
        # under way can fill only the old one with old titles.
        self._blocks: dict[int, list[TitleBlock]] = {}

    def __iter__(self) -> Iterator[CatalogRecord]:
        return map(self._record_at, range(len(self._packed)))

    def get(self, video: str) -> StoredRecord | None:
        place = self._places.get(video)
        return None if place is None else _decode(self._packed[place])

    def put(self, new: StoredRecord, old: StoredRecord | None) -> None:
        """`old` is what `get` gives now."""
        record = new.merged.record
        video = record.video_id
        if old is None:
            self._packed.append(_encode(new))
            self._places[video] = len(self._packed) - 1
        else:
            self._packed[self._places[video]] = _encode(new)
            for named in {*old.merged.record.pinned, *old.merged.record.blocked}:
                self._named_by[named].remove(video)
                if not self._named_by[named]:
                    del self._named_by[named]
        for named in (*record.pinned, *record.blocked):
            self._named_by.setdefault(named, set()).add(video)
        if old is None or _searched(old.merged.record) != _searched(record):
            self._blocks.pop(self._places[video] // _BLOCK, None)

    def naming(self, videos: Iterable[str]) -> list[str]:
        """The videos whose records pin or block any of these."""
        return sorted({holder for video in videos for holder in self._named_by.get(video, ())})

    def search(self, text: str) -> Iterator[CatalogRecord]:
        """Those with matching titles, best first."""
        blocks = [self._block(number) for number in range(math.ceil(len(self._packed) / _BLOCK))]
        for places in group_titles(text, *blocks):
            yield from in_episode_order(map(self._record_at, places))

    def saved(self) -> SavedRecords:
        return SavedRecords(list(self._places), self._packed, self._named_by)

    def _record_at(self, place: int) -> CatalogRecord:
        return _decode(self._packed[place]).merged.current()

    def _block(self, number: int) -> TitleBlock:
        cell = self._blocks.setdefault(number, [])
        if not cell:
            packed = self._packed[number * _BLOCK : (number + 1) * _BLOCK]
            cell.append(
                TitleBlock(*zip(*(_searched(_decode(each).merged.record) for each in packed), strict=True))
            )
        return cell[0]
