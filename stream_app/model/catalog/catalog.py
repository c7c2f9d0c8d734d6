"""Turns catalogue records into the rules and metadata neighbours of the model's videos."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress, islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events import CatalogRecord
from stream_app.model.catalog.records import RecordStore
from stream_app.model.catalog.similarity import ContentSimilarity
from stream_app.model.catalog.windows import Calendar, Key, is_open, is_pulled, next_moment
from stream_app.model.ids import Slots
from stream_app.model.state.videos import Videos

_BATCH = 2000  # records read at once, which bounds the memory for their text
_CLOCK_SLIP = 60.0  # seconds; a smaller step back is a clock being corrected, and time stands still instead
_NO_SLOTS = np.zeros(0, np.int32)


class _Saved(msgspec.Struct):
    clock: float
    owners: dict[str, int]
    shelves: dict[str, tuple[list[str], list[bytes], dict[str, set[str]]]]
    moments: list[tuple[Key, float]]


def _by_publisher(keys: Iterable[Key]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for publisher, video in keys:
        groups[publisher].append(video)
    return groups


def _iso(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


class Catalog:
    """The records of a shard's publishers. `record` and `search` are safe beside the thread that writes."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._shelves: dict[str, RecordStore] = {}
        self._owners: dict[str, int] = {}  # each publisher's number in the text index, from 1
        self._calendar = Calendar()
        self._similarity = ContentSimilarity(videos)
        self._clock = -math.inf

    def apply(self, records: Sequence[CatalogRecord]) -> None:
        """A record replaces its video's last one. Rules act at once; neighbours come with `advance`."""
        latest: dict[str, dict[str, CatalogRecord]] = defaultdict(dict)
        for record in records:
            latest[record.publisher_id][record.video_id] = record
        for publisher, by_video in latest.items():
            remaining = iter(by_video.values())
            while batch := list(islice(remaining, _BATCH)):
                self._shelve(publisher, batch)

    def advance(self, now: float, budget: int = 0) -> None:
        """Open and shut every window that is due, then find neighbours for up to `budget` videos, if any."""
        now = float(now)  # a numpy scalar could not be saved
        if now < self._clock - _CLOCK_SLIP:
            self._clock = now
            for publisher, shelf in self._shelves.items():
                self._reschedule(publisher, shelf)
        self._clock = max(self._clock, now)
        for publisher, videos in _by_publisher(self._calendar.take_due(self._clock)).items():
            records = self._records(publisher, videos)
            for record in records:
                self._calendar.set((publisher, record.video_id), next_moment(record, self._clock))
            self._house(publisher, records, [r.video_id for r in records if is_open(r, self._clock)])
        if self._similarity.pending:
            self._similarity.advance(budget)

    def next_change(self) -> float:
        """When `advance` next has work: -inf if some is waiting, inf if none is to come."""
        return -math.inf if self._similarity.pending else self._calendar.first()

    def admit(self, slots: Slots) -> None:
        """Apply the remembered rules to videos that have just been given slots."""
        for publisher, videos in self._shelved(slots).items():
            self._enforce(publisher, self._records(publisher, videos))
            self._follow(publisher, videos)

    def forget(self, slots: Slots) -> None:
        """Let go of slots that are about to be reused. The records stay."""
        for publisher, videos in self._shelved(slots).items():
            self._follow(publisher, videos, leaving=set(videos))
        if self._shelves:
            self._similarity.forget(slots)

    def drop(self, publisher: str) -> None:
        """Erase all that is known of a publisher."""
        if self._shelves.pop(publisher, None) is not None:
            self._similarity.drop(self._owners.pop(publisher))
            self._calendar = Calendar(
                {key: at for key, at in self._calendar.moments.items() if key[0] != publisher}
            )

    def adopt(self, other: "Catalog", publisher: str) -> None:
        """Copy a publisher from another shard, after its videos have been copied."""
        if publisher not in other._shelves:
            return
        self.drop(publisher)
        videos, cards, named_by = other._shelves[publisher].contents()
        shelf = self._add_shelf(publisher, RecordStore(videos, cards, named_by))
        here, there = self._videos.find(publisher, videos), other._videos.find(publisher, videos)
        self._similarity.adopt(self._owners[publisher], here, other._similarity, there)
        self._clock = max(self._clock, other._clock)
        self._reschedule(publisher, shelf)
        self._house(publisher, list(shelf), [])

    def state(self) -> dict[str, NDArray[Any]]:
        shelves = {publisher: shelf.contents() for publisher, shelf in self._shelves.items()}
        saved = _Saved(self._clock, self._owners, shelves, list(self._calendar.moments.items()))
        packed = msgspec.msgpack.encode(saved, order="deterministic")
        return {"records": np.frombuffer(packed, np.uint8)} | self._similarity.state()

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        saved = msgspec.msgpack.decode(arrays["records"].data, type=_Saved)
        self._clock, self._owners = saved.clock, saved.owners
        self._shelves = {publisher: RecordStore(*contents) for publisher, contents in saved.shelves.items()}
        self._calendar = Calendar(dict(saved.moments))
        self._similarity.restore(arrays)

    def publishers(self) -> list[str]:
        """Those with any record, be it only a takedown."""
        return list(self._shelves)

    def record(self, publisher: str, video: str) -> CatalogRecord | None:
        """The video's last record, available or not. Descriptions are not kept."""
        shelf = self._shelves.get(publisher)
        return None if shelf is None else shelf.get(video)

    def search(self, publisher: str, text: str, limit: int) -> list[CatalogRecord]:
        """Available videos with that id or a matching title, best first."""
        shelf = self._shelves.get(publisher)
        found = () if shelf is None else shelf.search(text)
        return list(islice((record for record in found if is_open(record, self._clock)), limit))

    def _add_shelf(self, publisher: str, shelf: RecordStore) -> RecordStore:
        self._owners[publisher] = self._similarity.index.new_owner()
        self._shelves[publisher] = shelf
        return shelf

    def _records(self, publisher: str, videos: Iterable[str]) -> list[CatalogRecord]:
        return [record for record in map(self._shelves[publisher].get, videos) if record is not None]

    def _shelved(self, slots: Slots) -> dict[str, list[str]]:
        """The ids of those slots whose publishers have a catalogue."""
        if not self._shelves:
            return {}
        keys = zip(map(self._videos.publisher_of, slots.tolist()), self._videos.names(slots), strict=True)
        return _by_publisher(key for key in keys if key[0] in self._shelves)

    def _shelve(self, publisher: str, records: list[CatalogRecord]) -> None:
        shelf = self._shelves.get(publisher) or self._add_shelf(publisher, RecordStore())
        changed, outdated = [], []
        for record in records:
            differs, retold = shelf.put(record)
            if differs:
                changed.append(record)
                self._calendar.set((publisher, record.video_id), next_moment(record, self._clock))
                if retold or is_pulled(record):
                    outdated.append(record.video_id)
        if changed:
            self._similarity.remove(self._videos.find(publisher, outdated))
            self._house(publisher, changed, [record.video_id for record in changed if not is_pulled(record)])

    def _reschedule(self, publisher: str, shelf: RecordStore) -> None:
        """Have every window of a shelf looked at again by the next `advance`."""
        for record in shelf:
            self._calendar.set((publisher, record.video_id), next_moment(record, -math.inf))

    def _house(self, publisher: str, records: Sequence[CatalogRecord], wanted: list[str]) -> None:
        """Enforce the records, with slots for the `wanted`. No pin leads to one before its rules hold."""
        missing = list(compress(wanted, self._videos.find(publisher, wanted) < 0))
        self._videos.ensure(publisher, missing)
        self._enforce(publisher, records)
        self._follow(publisher, [record.video_id for record in records])

    def _enforce(self, publisher: str, records: Sequence[CatalogRecord]) -> None:
        """Bring the videos that have slots in line with their records."""
        slots = self._videos.find(publisher, [record.video_id for record in records])
        records, slots = list(compress(records, slots >= 0)), slots[slots >= 0]
        if not records:
            return
        opened = np.array([is_open(record, self._clock) for record in records])
        self._videos.set_available(slots[~opened], False)
        for slot, record in zip(slots.tolist(), records, strict=True):
            self._set_rules(slot, record)
        self._videos.set_available(slots[opened], True)

        told = np.array([bool(r.title or r.description or r.tags) and not is_pulled(r) for r in records])
        unread = told & (self._similarity.index.rows_of(slots) < 0)
        if unread.any():
            self._similarity.index.add(
                self._owners[publisher], slots[unread], list(compress(records, unread))
            )
        self._similarity.close(slots[~opened])
        self._similarity.open(slots[opened])

    def _follow(self, publisher: str, videos: list[str], leaving: Collection[str] = ()) -> None:
        """Pins and blocks are held as slots, so they are set again when the videos they name come or go."""
        holders = self._shelves[publisher].naming(videos)
        if holders:
            slots = self._videos.find(publisher, holders).tolist()
            for slot, record in zip(slots, self._records(publisher, holders), strict=True):
                if slot >= 0:
                    self._set_rules(slot, record, leaving)

    def _set_rules(self, slot: int, record: CatalogRecord, leaving: Collection[str] = ()) -> None:
        pinned = self._others(record, [pin for pin in record.pinned if pin not in record.blocked], leaving)
        if len(pinned):  # without the unavailable, so that the list changes, and goes out, when one is back
            pinned = pinned[self._videos.are_available(pinned)]
        self._videos.set_rules(
            slot,
            countries=record.countries,
            tags=record.tags,
            until=_iso(record.available_until),
            duration=record.duration,
            pinned=pinned,
            blocked=self._others(record, record.blocked, leaving),
        )

    def _others(self, record: CatalogRecord, videos: Sequence[str], leaving: Collection[str]) -> Slots:
        """The slots of the videos that a record names: once each, and not its own."""
        if not videos:  # as in most records
            return _NO_SLOTS
        others = [v for v in dict.fromkeys(videos) if v != record.video_id and v not in leaving]
        slots = self._videos.find(record.publisher_id, others)
        return slots[slots >= 0]
