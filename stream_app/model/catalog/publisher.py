"""One publisher's records, and what they write into the slots of its videos."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from stream_app.events import CatalogRecord, CatalogUpdate, MergedRecord
from stream_app.model.catalog.episodes import episode_of
from stream_app.model.catalog.records import RecordStore, SavedRecords, StoredRecord
from stream_app.model.catalog.series import SeriesIndex
from stream_app.model.catalog.similarity import ContentSimilarity
from stream_app.model.ids import Slots
from stream_app.model.state.videos import Videos

_NO_SLOTS = np.zeros(0, np.int32)
_indexed_fields = attrgetter("title", "description", "tags", "series", "season", "episode")


class PublisherCatalog:
    def __init__(
        self,
        name: str,
        owner: int,
        saved: SavedRecords,
        videos: Videos,
        similarity: ContentSimilarity,
        episodes: Sequence[int] = (),
    ) -> None:
        """`owner` is its number in the text index, and `episodes` what `episode_slots` gave."""
        self.name, self.owner = name, owner
        self.records = RecordStore(saved)
        self._videos, self._similarity = videos, similarity
        self._series, self._unread_episodes = SeriesIndex(videos), list(episodes)

    def record(self, video: str) -> CatalogRecord | None:
        stored = self.records.get(video)
        return stored.merged.current() if stored else None

    def store(self, updates: Iterable[CatalogUpdate], clock: float) -> dict[str, tuple[CatalogRecord, bool]]:
        """Returns the records that changed, each with whether its entry in the text index must go."""
        changed: dict[str, tuple[CatalogRecord, bool]] = {}
        is_live = self._videos.has_plays(self.name)
        for update in updates:
            video = update.record.video_id
            old = self.records.get(video)
            merged = old.merged.merge(update) if old else MergedRecord.of(update)
            if old and merged == old.merged:
                continue
            record, arrived = merged.current(), old.arrived if old else None
            if arrived is None and not record.is_withheld:
                # A message's own time is the same when it is read again after a crash.
                arrived = max(update.stamp.time if update.stamp else clock, 0.0) if is_live else 0.0
            self._read_episodes()
            self.records.put(StoredRecord(merged, arrived), old)
            if old is None or record != old.merged.current():
                is_edited = old is not None and _indexed_fields(old.merged.record) != _indexed_fields(record)
                changed[video] = (
                    record,
                    is_edited or record.is_withheld or (video in changed and changed[video][1]),
                )
        return changed

    def enforce(self, videos: Sequence[str], clock: float, wanted: Sequence[str] = ()) -> None:
        """Make those videos that have slots obey their records. The `wanted` are given slots first."""
        if wanted:
            self._videos.ensure(self.name, list(compress(wanted, self._videos.find(self.name, wanted) < 0)))
        slots = self._videos.find(self.name, videos).tolist()
        stored = {
            slot: self.records.get(video) for slot, video in zip(slots, videos, strict=True) if slot >= 0
        }
        if known := {slot: each for slot, each in stored.items() if each}:
            self._write(np.array(list(known), np.int32), list(known.values()), clock)
        self._repoint(videos)  # last, so that no pin leads to a video before its rules hold

    def release(self, videos: Sequence[str]) -> None:
        """The slots of these videos are about to be freed."""
        slots = self._videos.find(self.name, videos)
        self._repoint(videos, leaving=set(videos))
        self._read_episodes()
        self._series.update(dict.fromkeys(slots.tolist()))
        self._similarity.forget(slots)

    def episode_slots(self) -> list[int]:
        return self._unread_episodes or sorted(self._series.episodes)

    def _read_episodes(self) -> None:
        """Before the first change after a restore. Until then the tables alone are enough."""
        if slots := self._unread_episodes:
            self._unread_episodes = []
            records = map(self.record, self._videos.names(np.array(slots, np.int32)))
            self._series.update({s: episode_of(r) for s, r in zip(slots, records, strict=True) if r})

    def _write(self, slots: Slots, stored: list[StoredRecord], clock: float) -> None:
        """The one place where records reach their slots."""
        self._read_episodes()
        videos, records = self._videos, [each.merged.current() for each in stored]
        opened = np.array([record.is_open(clock) for record in records])
        videos.set_available(slots[~opened], False)
        for slot, record in zip(slots.tolist(), records, strict=True):
            videos.set_rules(slot, record)
            self._set_named(slot, record)
        videos.set_times(
            slots,
            expires=[_expiry(record) for record in records],
            released=list(map(_release_time, stored, videos.first_plays(slots))),
        )
        videos.set_available(slots[opened], True)
        self._series.update(dict(zip(slots.tolist(), map(episode_of, records), strict=True)))

        has_text = [
            bool(r.title or r.description or r.tags or r.series) and not r.is_withheld for r in records
        ]
        unindexed = np.array(has_text) & (self._similarity.index.rows_of(slots) < 0)
        if unindexed.any():
            self._similarity.index.add(self.owner, slots[unindexed], list(compress(records, unindexed)))
        self._similarity.close(slots[~opened])
        self._similarity.open(slots[opened])

    def _repoint(self, videos: Sequence[str], leaving: Collection[str] = ()) -> None:
        """Pins and blocks are held as slots, so they are set again when the videos they name come or go."""
        if holders := self.records.naming(videos):
            for slot, holder in zip(self._videos.find(self.name, holders).tolist(), holders, strict=True):
                if slot >= 0 and (record := self.record(holder)):
                    self._set_named(slot, record, leaving)

    def _set_named(self, slot: int, record: CatalogRecord, leaving: Collection[str] = ()) -> None:
        pinned = self._slots_of([pin for pin in record.pinned if pin not in record.blocked], record, leaving)
        if len(pinned):  # without the unavailable, so that the list changes, and goes out, when one is back
            pinned = pinned[self._videos.are_available(pinned)]
        self._videos.set_pins_and_blocks(slot, pinned, self._slots_of(record.blocked, record, leaving))

    def _slots_of(self, videos: Sequence[str], holder: CatalogRecord, leaving: Collection[str]) -> Slots:
        """The slots of the videos that a record names: once each, and not its own."""
        if not videos:  # as in most records
            return _NO_SLOTS
        others = [v for v in dict.fromkeys(videos) if v != holder.video_id and v not in leaving]
        slots = self._videos.find(self.name, others)
        return slots[slots >= 0]


def _expiry(record: CatalogRecord) -> float:
    """0 stands for never, so a time at or before the epoch becomes the least one after it."""
    return 0.0 if record.available_until is None else max(record.available_until, math.ulp(0.0))


def _release_time(stored: StoredRecord, first_play: float) -> float:
    """A video that was played before its first record came is no newer than that play."""
    record = stored.merged.record
    if given := [time for time in (record.published_at, record.available_from) if time is not None]:
        return max(*given, 0.0)
    return min(stored.arrived or 0.0, first_play or math.inf)
