"""A model from `cowatch embed`, answering as a Recommender does, so that the console can open it."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord
from stream_app.evidence import Explanation
from stream_app.messages import Neighbor
from stream_app.model.catalog.windows import is_open
from stream_app.model.state.publishers import Stats
from stream_app.offline import Library
from stream_app.recommender import Context, Id, Recommender

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


class EmbeddedModel(Recommender):
    """One publisher, `default`, with vectors and no graph or viewers. Every list is by cosine.

    What is not defined here gives the empty answer of a Recommender with no engines.
    """

    def __init__(self, vectors: "KeyedVectors", records: Sequence[CatalogRecord] = ()) -> None:
        super().__init__()
        self._records = {record.video_id: record for record in records}
        self._library = Library(
            vectors, {record.video_id: record.title for record in records if record.title}
        )
        self._ids = [str(key) for key in vectors.index_to_key]
        self._rows = {video: row for row, video in enumerate(self._ids)}
        lengths = np.linalg.norm(vectors.vectors, axis=1, keepdims=True)
        self._units: NDArray[np.float32] = vectors.vectors / np.where(lengths > 0, lengths, 1)
        counts = vectors.expandos.get("count", np.ones(len(self._ids)))
        self._shares = counts / max(counts.sum(), 1)

    @property
    def version(self) -> str:
        return "1"

    def publishers(self) -> list[str]:
        return [DEFAULT_PUBLISHER]

    def stats(self, publisher: str | None = None) -> Stats:
        return (
            Stats(publishers=1, videos=len(self._ids)) if publisher in (None, DEFAULT_PUBLISHER) else Stats()
        )

    def recommend(
        self,
        history: Sequence[Id] = (),
        k: int = 20,
        publisher: str = DEFAULT_PUBLISHER,
        exclude_watched: bool = True,
        *,
        viewer: Id | None = None,
        context: Context = None,
        tags: Sequence[str] = (),
        exclude_tags: Sequence[str] = (),
        scoring: str | None = None,
    ) -> list[Neighbor]:
        """Those nearest to the mean of the history; with none, the most frequent."""
        if publisher != DEFAULT_PUBLISHER:
            return []
        watched = {self._rows[video] for video in map(str, history) if video in self._rows}
        if watched and scoring != "trending":
            centre = self._units[list(watched)].mean(axis=0)
            scores, reason = self._units @ centre / (np.linalg.norm(centre) or 1), "similar"
        else:
            scores, reason = self._shares, "trending"
        country, now = (context or {}).get("country", "").upper(), time.time()
        wanted, unwanted = _folded(tags), _folded(exclude_tags)

        def offered(row: int) -> bool:
            record = self._record(self._ids[row])
            own = _folded(record.tags)
            return (
                not (exclude_watched and row in watched)
                and is_open(record, now)
                and (not record.countries or country in record.countries)
                and (not wanted or not own.isdisjoint(wanted))
                and own.isdisjoint(unwanted)
            )

        best = islice(filter(offered, np.argsort(-scores, kind="stable")), k)
        return [Neighbor(self._ids[row], round(float(scores[row]), 4), reason) for row in best]

    def up_next(
        self, video: Id, k: int = 20, publisher: str = DEFAULT_PUBLISHER, **rules: Any
    ) -> list[Neighbor]:
        available = [record.video_id for record in self.records([video], publisher)]
        return self.recommend(available, k, publisher, **rules)

    similar = up_next

    def trending(self, k: int = 20, publisher: str = DEFAULT_PUBLISHER, **rules: Any) -> list[Neighbor]:
        return self.recommend([], k, publisher, **rules)

    def explain(self, a: Id, b: Id, publisher: str = DEFAULT_PUBLISHER) -> Explanation:
        self._require_videos([a, b], publisher)
        ranked = enumerate(self.up_next(a), 1)
        rank, listed = next(((place, one) for place, one in ranked if one.video_id == str(b)), (None, None))
        first, second = self.vectors_of([a, b])
        return Explanation(
            video=str(a),
            neighbor=str(b),
            rank=rank,
            score=listed.score if listed else None,
            reason=listed.reason if listed else None,
            watched_next={},
            watched_before={},
            watched_later={},
            watched_earlier={},
            two_steps={},
            embedding_score=0.0,
            embedding_cosine=float(first @ second),
            metadata_similarity=0.0,
        )

    def videos(self, publisher: str = DEFAULT_PUBLISHER, limit: int | None = None) -> list[str]:
        frequent = [self._ids[row] for row in np.argsort(-self._shares, kind="stable")[:limit]]
        return [record.video_id for record in self.records(frequent, publisher)]

    def records(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        known = (self._record(video) for video in map(str, videos) if video in self._rows)
        return [record for record in known if publisher == DEFAULT_PUBLISHER and is_open(record, time.time())]

    def search(self, text: str, limit: int = 20, publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        return self.records(self._library.find(text, limit), publisher)

    def vectors_of(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> NDArray[np.float32]:
        rows = np.array([self._rows.get(str(video), -1) for video in videos], np.intp)
        return self._units[rows] * (rows >= 0)[:, None]

    def _record(self, video: str) -> CatalogRecord:
        return self._records.get(video) or CatalogRecord(video_id=video)


def _folded(tags: Sequence[str]) -> set[str]:
    return {tag.casefold() for tag in tags}
