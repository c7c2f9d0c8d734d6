"""A shard's catalogue: it keeps the records, follows the clock, and has the videos' slots obey both."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, CatalogUpdate, MergedRecord, to_updates
from stream_app.events.catalog.updates import doubtful_takedowns, unaddressed_error
from stream_app.model.catalog.publisher import PublisherCatalog
from stream_app.model.catalog.records import SavedRecords
from stream_app.model.catalog.search import titles_then_id
from stream_app.model.catalog.similarity import ContentSimilarity
from stream_app.model.catalog.windows import Calendar, Key, next_moment
from stream_app.model.ids import Slots
from stream_app.model.state.memory import slices
from stream_app.model.state.videos import Videos

_BATCH = 2000  # records read at once, which bounds the memory for their text
_CLOCK_SLIP = 60.0  # seconds; a smaller step back is a clock being corrected, and time stands still instead


class _SavedPublisher(msgspec.Struct):
    owner: int
    records: SavedRecords
    episodes: list[int] = []  # slots
    is_enforced: bool = True  # a migration clears it, to have the tables filled from the records


class _SavedCatalog(msgspec.Struct):
    clock: float
    publishers: dict[str, _SavedPublisher]
    moments: list[tuple[Key, float]]


def _by_publisher(keys: Iterable[Key]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for publisher, video in keys:
        groups[publisher].append(video)
    return groups


class Catalog:
    """The records of a shard's publishers. `record` and `search` are safe beside the thread that writes."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._publishers: dict[str, PublisherCatalog] = {}
        self._calendar = Calendar()
        self._similarity = ContentSimilarity(videos)
        self._clock = -math.inf

    def apply(self, changes: Sequence[CatalogRecord | CatalogUpdate | Mapping[str, Any]]) -> None:
        """Rules act at once; neighbours come with `advance`. If a record is unusable, none is applied."""
        grouped, checked = defaultdict(list), to_updates(changes)
        self._check_addresses([each for each in checked if not each.stamp])
        for update in checked:
            grouped[update.record.publisher_id].append(update)
        for name, updates in grouped.items():
            publisher = self._publishers.get(name) or self._add(name, SavedRecords())
            changed = list(publisher.store(updates, self._clock).items())
            for part in slices(len(changed), _BATCH):
                for video, (record, _) in changed[part]:
                    self._calendar.set((name, video), next_moment(record, self._clock))
                outdated = [video for video, (_, is_outdated) in changed[part] if is_outdated]
                self._similarity.remove(self._videos.find(name, outdated))
                wanted = [video for video, (record, _) in changed[part] if not record.is_withheld]
                publisher.enforce([video for video, _ in changed[part]], self._clock, wanted)

    def advance(self, now: float, budget: int = 0) -> None:
        """Open and shut every window that is due, then find neighbours for up to `budget` videos, if any."""
        now = float(now)  # a numpy scalar could not be saved
        if now < self._clock - _CLOCK_SLIP:
            self._clock = now
            for publisher in self._publishers.values():
                self._reschedule(publisher)
        self._clock = max(self._clock, now)
        for name, videos in _by_publisher(self._calendar.take_due(self._clock)).items():
            records = list(filter(None, map(self._publishers[name].record, videos)))
            for record in records:
                self._calendar.set((name, record.video_id), next_moment(record, self._clock))
            opened = [record.video_id for record in records if record.is_open(self._clock)]
            self._publishers[name].enforce(videos, self._clock, opened)
        if self._similarity.pending:
            self._similarity.advance(budget)

    def next_change(self) -> float:
        """When `advance` next has work: -inf if some is waiting, inf if none is to come."""
        return -math.inf if self._similarity.pending else self._calendar.first()

    def admit(self, slots: Slots) -> None:
        """Apply the remembered rules to videos that have just been given slots."""
        for name, videos in self._listed(slots).items():
            self._publishers[name].enforce(videos, self._clock)

    def forget(self, slots: Slots) -> None:
        """Let go of slots that are about to be reused. The records stay."""
        for name, videos in self._listed(slots).items():
            self._publishers[name].release(videos)

    def drop(self, name: str) -> None:
        """Erase all that is known of a publisher."""
        if (publisher := self._publishers.pop(name, None)) is not None:
            self._similarity.drop(publisher.owner)
            self._calendar = Calendar(
                {key: at for key, at in self._calendar.moments.items() if key[0] != name}
            )

    def adopt(self, other: "Catalog", name: str) -> None:
        """Copy a publisher from another shard, after its videos have been copied."""
        if name not in other._publishers:
            return
        self.drop(name)
        saved = other._publishers[name].records.saved()
        publisher = self._add(name, saved)
        here, there = self._videos.find(name, saved.videos), other._videos.find(name, saved.videos)
        self._similarity.adopt(publisher.owner, here, other._similarity, there)
        self._clock = max(self._clock, other._clock)
        self._reschedule(publisher)
        publisher.enforce(list(compress(saved.videos, here >= 0)), self._clock)

    def state(self) -> dict[str, NDArray[Any]]:
        publishers = {
            name: _SavedPublisher(each.owner, each.records.saved(), each.episode_slots())
            for name, each in self._publishers.items()
        }
        saved = _SavedCatalog(self._clock, publishers, list(self._calendar.moments.items()))
        packed = msgspec.msgpack.encode(saved, order="deterministic")
        return {"records": np.frombuffer(packed, np.uint8)} | self._similarity.state()

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        saved = msgspec.msgpack.decode(arrays["records"].data, type=_SavedCatalog)
        self._clock, self._calendar = saved.clock, Calendar(dict(saved.moments))
        self._similarity.restore(arrays)
        for name, each in saved.publishers.items():
            self._publishers[name] = publisher = PublisherCatalog(
                name, each.owner, each.records, self._videos, self._similarity, each.episodes
            )
            if not each.is_enforced:
                publisher.enforce(each.records.videos, self._clock)

    def publishers(self) -> list[str]:
        """Those with any record, be it only a takedown."""
        return list(self._publishers)

    def record(self, name: str, video: str) -> CatalogRecord | None:
        """The record that is in force, whether or not the video is available."""
        publisher = self._publishers.get(name)
        return publisher.record(video) if publisher else None

    def merged(self, name: str, video: str) -> MergedRecord | None:
        """The record, with the stamps of the updates that it came from."""
        publisher = self._publishers.get(name)
        stored = publisher.records.get(video) if publisher else None
        return stored.merged if stored else None

    def search(self, name: str, text: str, limit: int) -> list[CatalogRecord]:
        """Available videos with a matching title, best first, and then the one with that id."""
        if (publisher := self._publishers.get(name)) is None:
            return []
        titled = (record for record in publisher.records.search(text) if record.is_open(self._clock))
        record = publisher.record(text.strip())
        exact = [record] if record and record.is_open(self._clock) else []
        return titles_then_id(list(islice(titled, limit)), exact, limit)

    def _check_addresses(self, updates: Sequence[CatalogUpdate]) -> None:
        """Refuse a takedown for `default`, if there is no such publisher and another has the video."""
        videos = doubtful_takedowns(updates)
        if not videos or len(self._videos.members(DEFAULT_PUBLISHER)):
            return
        for name in self._videos.publishers():
            if held := list(compress(videos, self._videos.find(name, videos) >= 0)):
                raise unaddressed_error(held[0], name)

    def _add(self, name: str, saved: SavedRecords) -> PublisherCatalog:
        owner = self._similarity.index.new_owner()
        self._publishers[name] = PublisherCatalog(name, owner, saved, self._videos, self._similarity)
        return self._publishers[name]

    def _listed(self, slots: Slots) -> dict[str, list[str]]:
        """The ids of those slots whose publishers have a catalogue."""
        if not self._publishers:
            return {}
        keys = zip(map(self._videos.publisher_of, slots.tolist()), self._videos.names(slots), strict=True)
        return _by_publisher(key for key in keys if key[0] in self._publishers)

    def _reschedule(self, publisher: PublisherCatalog) -> None:
        """Have each of its windows looked at again by the next `advance`."""
        for record in publisher.records:
            self._calendar.set((publisher.name, record.video_id), next_moment(record, -math.inf))
