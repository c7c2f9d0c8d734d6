"""The only way to read a model. It takes the lock, and gives plain values that stay good without it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord
from stream_app.messages import Neighbor
from stream_app.model.evidence import HALF_LIFE_NAMES, Evidence, Explanation, Links
from stream_app.model.graph import CHANNELS, LinkGraph
from stream_app.model.ids import Slots
from stream_app.model.ranking.requests import ListRequest, RequestRanker, SlotRequest
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory, slices
from stream_app.model.viewers.histories import Histories, PastPlay
from walker_ext.state.tables import Scoring, VideoRow

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SLICE = 8192  # videos read under the lock at once, so that a large publisher holds up no tick
_SCORINGS = {"similar": Scoring.BY_SIMILARITY, "trending": Scoring.BY_TRENDING}


class ModelReader:
    """Safe on any thread, while the engine learns. An unknown publisher gets empty answers."""

    def __init__(self, memory: Memory, capacity: Capacity, graph: LinkGraph, histories: Histories) -> None:
        self._memory, self._graph, self._histories = memory, graph, histories
        self._publishers, self._videos, self._catalog = capacity.publishers, capacity.videos, capacity.catalog
        self._lock = memory.lock
        self._ranker = RequestRanker(memory)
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
            return self._ranker.rank(self._look_up(request), request.rules, request.k)

    def continuations(self, request: ListRequest) -> list[tuple[str, bool]]:
        """What the request's viewer has to go on with, latest first: each id, and whether it is part-watched.

        The others are the episodes that are due. No rule has been applied, not even availability.
        """
        with self._lock:
            found = (
                self._ranker.continuations(self._look_up(request)) if self.holds(request.publisher) else []
            )
            ids = self._videos.names(np.array([video for video, _ in found], np.int32))
        return [(video, is_begun) for video, (_, is_begun) in zip(ids, found, strict=True)]

    def explain(self, request: ListRequest, neighbor: str) -> Explanation:
        """The evidence for `neighbor` in the list of the request's video."""
        with self._lock:
            self._require(request.publisher)
            pair = [request.videos[-1], neighbor]
            for video in pair:
                if not len(self._available(request.publisher, [video])):
                    raise CowatchError(f"{request.publisher!r} has no available video {video!r}")
            return self._evidence.explain(self._videos.find(request.publisher, pair), self.rank(request))

    def links(self, publisher: str, video: str) -> Links:
        with self._lock:
            return self._evidence.links(self._available(publisher, [video]))

    def history(self, publisher: str, viewer: str) -> list[PastPlay]:
        with self._lock:
            return self._histories.plays(publisher, viewer)

    def records(self, publisher: str, videos: Sequence[str]) -> list[CatalogRecord]:
        """Of those that are available; one with no record gets a bare one."""
        with self._lock:
            ids = self._videos.names(self._available(publisher, videos))
        return [
            self._catalog.record(publisher, video) or CatalogRecord(publisher_id=publisher, video_id=video)
            for video in ids
        ]

    def catalog(self, publisher: str, videos: Sequence[str]) -> list[CatalogRecord]:
        return [record for video in videos if (record := self._catalog.record(publisher, video))]

    def search(self, publisher: str, text: str, limit: int) -> list[CatalogRecord]:
        return self._catalog.search(publisher, text, limit) if self.holds(publisher) else []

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

    def _look_up(self, request: ListRequest) -> SlotRequest:
        publisher, is_for_video = request.publisher, request.kind != "recommend"
        return SlotRequest(
            self._publishers.slots[publisher],
            (self._available if is_for_video else self._videos.find)(publisher, request.videos),
            -1 if request.viewer is None else self._histories.find_viewer(publisher, request.viewer),
            is_for_video,
            request.exclude_watched,
            _SCORINGS.get(request.kind, request.scoring),
            request.now,
        )

    def _require(self, publisher: str) -> int:
        if not self.holds(publisher):
            raise CowatchError(f"the model has no publisher {publisher!r}")
        return self._publishers.slots[publisher]

    def _members(self, publisher: str) -> Slots:
        with self._lock:
            return self._videos.members(publisher)

    def _available(self, publisher: str, videos: Sequence[str]) -> Slots:
        slots = self._videos.find(publisher, videos)
        return slots[self._videos.are_available(slots)]
