"""Keeps publishers, videos and viewers within their limits."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from stream_app.model.catalog import Catalog
from stream_app.model.embeddings.index import Indexes
from stream_app.model.ids import Slots
from stream_app.model.ranking.lists import Removal
from stream_app.model.state import eviction
from stream_app.model.state.eviction import surplus
from stream_app.model.state.memory import Memory, slices
from stream_app.model.state.publishers import Publishers
from stream_app.model.state.videos import Videos
from stream_app.settings import Settings
from walker_ext.ranking import schedule
from walker_ext.state import slots as kernel
from walker_ext.state.tables import Flag, Kind, PublisherRow, VideoRow

log = logging.getLogger(__name__)

_SLICE = 4096
_NAMES_LOGGED = 5


class Capacity:
    """Eviction happens at the event that meets a limit, so it does not depend on batches or ticks."""

    def __init__(
        self, memory: Memory, settings: Settings, indexes: Indexes, flush: Callable[[], None]
    ) -> None:
        """`flush` counts the queued plays, which name videos by slot."""
        self._memory = memory
        self._indexes = indexes
        self._flush = flush
        self._kinds = [Kind.UP_NEXT_LIST, Kind.SIMILAR_LIST][: 1 + settings.similar_lists]
        self.publishers = Publishers(memory, settings)
        self.videos = Videos(memory, self.publishers, self.make_room_for_video)
        self.catalog = Catalog(self.videos)
        self.removals: list[Removal] = []  # published lists that no longer have a slot
        self.evicted: Counter[str] = Counter()  # "publishers", "videos" and "viewers", so far

    def admit_publisher(self, name: str) -> int:
        """Its slot, made if need be."""
        if name in self.publishers.slots:
            return self.publishers.slots[name]
        if self.publishers.is_full():
            self._flush()
            live = self.publishers.live()
            weakest = eviction.weakest_publishers(self._memory, live, surplus(len(live), len(live)))
            names = [self.publishers.names[slot] for slot in weakest.tolist()]
            self._report("publishers", len(weakest), "limits.publishers", names)
            self.remove_publishers(weakest)
        return self.publishers.add(name)

    def make_room_for_video(self, name: str) -> None:
        publisher = self.admit_publisher(name)
        record = self._memory.publishers[publisher]
        held, limit = int(record["rows"][PublisherRow.MEMBERS, 1]), int(record["max_videos"])
        if held >= limit:
            self._evict_videos(self.publishers.members(publisher), surplus(held, limit), "model.max_videos")
        elif not self._memory.room("videos"):
            held = len(self._memory.videos)
            self._evict_videos(np.arange(held, dtype=np.int32), surplus(held, held), "limits.videos")

    def make_room_for_viewer(self) -> None:
        held = len(self._memory.viewers)
        weakest = eviction.weakest_viewers(self._memory, surplus(held, held))
        owners = np.unique(self._memory.viewers["id"]["publisher"][weakest]).tolist()
        self._report("viewers", len(weakest), "limits.viewers", [self.publishers.names[n] for n in owners])
        self.remove_viewers(weakest)

    def remove_viewers(self, slots: Slots) -> None:
        for part in slices(len(slots), _SLICE):
            with self._memory.lock:
                kernel.free_viewers(self._memory.tables, slots[part])

    def remove_publishers(self, slots: Slots) -> None:
        self._flush()
        owners = self._memory.used("viewers")["id"]["publisher"]
        self.remove_viewers(np.flatnonzero(np.isin(owners, slots)).astype(np.int32))
        for publisher in slots.tolist():
            name, as_of = self.publishers.names[publisher], self.publishers.as_of(publisher)
            record = self._memory.publishers[publisher]
            if record["rows"][PublisherRow.SHOWN_TRENDING, 1] or record["flags"] & int(Flag.FORCED):
                self.removals.append(Removal(Kind.TRENDING_LIST, name, None, as_of))
            with self._memory.lock:
                self._indexes.drop(publisher)
                self._remove_videos(publisher, self.publishers.members(publisher), unlink=False)
                self.publishers.remove(publisher)

    def erase_publisher(self, name: str) -> None:
        if name in self.publishers.slots:
            slot = self.publishers.slots[name]
            self.publishers.floor_as_of(name, self.publishers.as_of(slot))
            self.remove_publishers(np.array([slot], np.int32))
        self.catalog.drop(name)

    def take_removals(self) -> list[Removal]:
        removals, self.removals = self.removals, []
        return removals

    def locate(self, keys: list[tuple[str, str | None]]) -> tuple[Slots, Slots, list[Removal]]:
        """Slots for the keys of videos and for those of publishers, and removals for keys with none."""
        ids, publishers, removals = defaultdict(list), [], []
        for name, video in keys:
            if video is not None:
                ids[name].append(video)
            elif name in self.publishers.slots:
                publishers.append(self.publishers.slots[name])
            else:
                removals.append(Removal(Kind.TRENDING_LIST, name, None, 0.0))
        videos = [np.empty(0, np.int32)]
        for name, own in ids.items():
            slots = self.videos.find(name, own)
            videos.append(slots[slots >= 0])
            removals += [
                Removal(kind, name, video, 0.0) for video in compress(own, slots < 0) for kind in self._kinds
            ]
        return np.concatenate(videos), np.array(publishers, np.int32), removals

    def state(self) -> dict[str, Any]:
        return {
            "publishers": self.publishers.state(),
            "removals": [[int(kind), *rest] for kind, *rest in self.removals],
            "recalled": sorted(self.videos.recalled),
            "evicted": dict(self.evicted),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.publishers.restore(saved["publishers"])
        self.removals = [Removal(Kind(kind), *rest) for kind, *rest in saved["removals"]]
        self.videos.recalled = set(saved["recalled"])
        self.evicted = Counter(saved.get("evicted", {}))

    def _report(self, kind: str, count: int, limit: str, publishers: list[str]) -> None:
        """Viewers come and go, so every shard evicts them in time, and that is no cause for a warning."""
        self.evicted[kind] += count
        names = ", ".join(map(repr, publishers[:_NAMES_LOGGED])) + ", ..." * (len(publishers) > _NAMES_LOGGED)
        level = logging.INFO if kind == "viewers" else logging.WARNING
        log.log(level, "%s was reached: evicted %s %s (publisher %s)", limit, f"{count:,}", kind, names)

    def _evict_videos(self, among: Slots, count: int, limit: str) -> None:
        self._flush()
        weakest = eviction.weakest_videos(self._memory, among, count)
        owners = self._memory.videos["id"]["publisher"][weakest]
        order = np.argsort(owners, kind="stable")
        publishers, starts = np.unique(owners[order], return_index=True)
        self._report("videos", len(weakest), limit, [self.publishers.names[n] for n in publishers.tolist()])
        for publisher, slots in zip(publishers.tolist(), np.split(weakest[order], starts[1:]), strict=True):
            self._remove_videos(publisher, slots)

    def _remove_videos(self, publisher: int, slots: Slots, *, unlink: bool = True) -> None:
        name, as_of = self.publishers.names[publisher], self.publishers.as_of(publisher)
        emptied = self._memory.videos["id"]["flags"][slots] & int(Flag.FORCED) > 0  # by an earlier eviction
        for kind in self._kinds:
            shown = slots[emptied | (self._memory.row_lengths(slots, VideoRow.SHOWN + kind) > 0)]
            self.removals += [Removal(kind, name, video, as_of) for video in self.videos.names(shown)]
        self._indexes.remove(publisher, slots)
        with self._memory.lock:
            self.catalog.forget(slots)
            self.videos.recalled.difference_update(slots.tolist())
            if unlink:
                self.videos.unlink(publisher, slots)
            self._memory.attributes.forget(slots)
            kernel.free_videos(self._memory.tables, slots)
            schedule.close_tick(self._memory.tables, slots[:0])
