"""The only way to read a model. It takes the lock, and gives plain values that stay good without it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord
from stream_app.events.catalog.updates import MergedRecord
from stream_app.messages import Neighbor, RankedRow
from stream_app.model.evidence import HALF_LIFE_NAMES, Evidence, Explanation, Links
from stream_app.model.graph import CHANNELS, LinkGraph
from stream_app.model.ids import Slots
from stream_app.model.ranking.page import PageRanker
from stream_app.model.ranking.request_ranker import RequestRanker
from stream_app.model.ranking.requests import ListRequest
from stream_app.model.ranking.verdicts import judge
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory, slices
from stream_app.model.viewers.histories import Histories, PastPlay
from stream_app.rules import PageRow, Scenario, check_page
from walker_ext.state.tables import VideoRow

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SLICE = 8192  # videos read under the lock at once, so that a large publisher holds up no tick


class ModelReader:
    """Safe on any thread, while the engine learns. An unknown publisher gets empty answers."""

    def __init__(
        self,
        memory: Memory,
        capacity: Capacity,
        graph: LinkGraph,
        histories: Histories,
        scenarios: Mapping[str, Scenario],
    ) -> None:
        self._memory, self._graph, self._histories = memory, graph, histories
        self._publishers, self._videos, self._catalog = capacity.publishers, capacity.videos, capacity.catalog
        self._lock = memory.lock
        self._ranker = RequestRanker(memory, capacity, histories, scenarios)
        self._pages = PageRanker(self._ranker, self._videos, histories)
        self._evidence = Evidence(memory, self._videos, graph)

    def holds(self, publisher: str) -> bool:
        return publisher in self._publishers.slots

    def publishers(self) -> list[str]:
        return list(self._publishers.slots)

    def list_size(self, publisher: str) -> int:
        with self._lock:
            return int(self._memory.publishers["list_size"][self._require(publisher)])

    def rank(self, request: ListRequest) -> list[Neighbor]:
        with self._lock:
            if not self.holds(request.publisher):
                return []
            return self._ranker.rank(request, self._ranker.merge(request.rules))

    def page(self, request: ListRequest, rows: Sequence[PageRow]) -> list[RankedRow]:
        check_page(request.rules, rows)
        with self._lock:
            if not self.holds(request.publisher):
                return [RankedRow(row.kind, []) for row in rows]
            return self._pages.rank(request, rows)

    def explain(self, request: ListRequest, neighbor: str) -> Explanation:
        """Why `neighbor` is in the request's list or is not, and the evidence after its latest video."""
        publisher = request.publisher
        with self._lock:
            self._require(publisher)
            for video in [neighbor] if request.kind == "recommend" else [*request.videos, neighbor]:
                slot = self._available(publisher, [video], request.now)
                if not len(slot):
                    raise CowatchError(f"{publisher!r} has no available video {video!r}")
            watched = list(request.videos)
            if request.kind == "recommend" and request.viewer:
                watched[:0] = [play.video_id for play in self._histories.plays(publisher, request.viewer)]
            source = self._available(publisher, watched, request.now)[-1:]
            is_blocked = slot[0] in self._memory.read_rows(source, VideoRow.BLOCKED)[0]
            return self._evidence.explain(
                source, slot, judge(self._ranker, request, neighbor, slot, is_blocked)
            )

    def knows(self, publisher: str, viewer: str) -> bool:
        with self._lock:
            return self._histories.find_viewer(publisher, viewer) >= 0

    def links(self, publisher: str, video: str) -> Links:
        with self._lock:
            return self._evidence.links(self._available(publisher, [video]))

    def history(self, publisher: str, viewer: str) -> list[PastPlay]:
        with self._lock:
            return self._histories.plays(publisher, viewer)

    def records(self, publisher: str, videos: Sequence[str], now: float) -> list[CatalogRecord]:
        """Of those that are available; one with no record gets a bare one."""
        with self._lock:
            ids = self._videos.names(self._available(publisher, videos, now))
        return [
            self._catalog.record(publisher, video) or CatalogRecord(publisher_id=publisher, video_id=video)
            for video in ids
        ]

    def catalog(self, publisher: str, videos: Sequence[str]) -> list[CatalogRecord]:
        return [record for video in videos if (record := self._catalog.record(publisher, video))]

    def merged_record(self, publisher: str, video: str) -> MergedRecord | None:
        """The record, with the stamps of the updates that it came from."""
        return self._catalog.merged(publisher, video)

    def has_plays(self, publisher: str) -> bool:
        with self._lock:
            return self._videos.has_plays(publisher)

    def holds_videos(self, publisher: str, videos: Sequence[str]) -> list[bool]:
        """For each, whether it is in the model's tables, available or not."""
        with self._lock:
            return [slot >= 0 for slot in self._videos.find(publisher, videos).tolist()]

    def search(self, publisher: str, text: str, limit: int, now: float) -> list[CatalogRecord]:
        found = self._catalog.search(publisher, text, limit) if self.holds(publisher) else []
        return [record for record in found if not 0 < (record.available_until or 0) <= now]

    def most_watched(self, publisher: str, limit: int | None) -> list[str]:
        """Of the available videos."""
        videos = self._members(publisher)
        videos = videos[self._videos.are_available(videos)]
        views = self._graph.views(videos)
        if limit is not None and limit < len(videos):
            best = np.argpartition(-views, limit)[:limit]
            videos, views = videos[best], views[best]
        videos, ids = videos[np.argsort(-views, kind="stable")], []
        for part in slices(len(videos), _SLICE):
            with self._lock:
                ids += self._videos.names(self._videos.still_of(publisher, videos[part]))
        return ids

    def published(self, publisher: str, videos: Sequence[str] | None) -> dict[str, list[str]]:
        with self._lock:
            slots = self._videos.members(publisher) if videos is None else self._available(publisher, videos)
            return self._evidence.published(slots)

    def coverage(self, publisher: str) -> float:
        """The share of the available videos that are in some published list."""
        videos, listed = self._members(publisher), np.zeros(len(self._memory.videos), bool)
        for part in slices(len(videos), _SLICE):
            with self._lock:
                listed[self._memory.read_rows(videos[part], VideoRow.SHOWN)[0]] = True
        available = videos[self._videos.are_available(videos)]
        return float(listed[available].mean()) if len(available) else 0.0

    def graph(self, publisher: str, half_life: str, channel: str) -> "tuple[csr_array, list[str]]":
        for value, known in (half_life, HALF_LIFE_NAMES), (channel, CHANNELS):
            if value not in known:
                raise CowatchError(f"{value!r} is not one of: {', '.join(known)}")
        with self._lock:
            videos = self._publishers.members(self._require(publisher))
            return self._evidence.matrix(videos, half_life, channel), self._videos.names(videos)

    def vectors(self, publisher: str, videos: Sequence[str]) -> NDArray[np.float32]:
        with self._lock:
            if not self.holds(publisher):
                return np.zeros((len(videos), 0), np.float32)
            slots = self._videos.find(publisher, videos)
            return self._memory.arrays["inputs"][slots] * (slots >= 0)[:, None]

    def _require(self, publisher: str) -> int:
        if not self.holds(publisher):
            raise CowatchError(f"the model has no publisher {publisher!r}")
        return self._publishers.slots[publisher]

    def _members(self, publisher: str) -> Slots:
        with self._lock:
            return self._videos.members(publisher)

    def _available(self, publisher: str, videos: Sequence[str], now: float = 0.0) -> Slots:
        """A video that has expired by `now` is not, though no tick has shut it yet."""
        slots = self._videos.find(publisher, videos)
        slots = slots[self._videos.are_available(slots)]
        expiries = self._memory.videos["expires"][slots]
        return slots[(expiries == 0) | (expiries > now)]
