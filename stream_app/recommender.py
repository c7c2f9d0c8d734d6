"""Asks a model for recommendations: a saved one, one fitted to a log, or one that a worker is updating."""

import time
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from stream_app import evidence, storage
from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, catalog_of, read_events
from stream_app.evidence import Explanation, Links
from stream_app.messages import Neighbor
from stream_app.model.graph import CHANNELS
from stream_app.model.ids import Slots
from stream_app.model.ranking.requests import MAX_HISTORY, Request
from stream_app.model.state.publishers import SCORINGS, Stats
from stream_app.replay import replay
from stream_app.settings import Scoring, Settings
from walker_ext.state import tables

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from scipy.sparse import csr_array

Id = str | int  # 7 and "7" are one video
Context = Mapping[str, str] | None

_OWN_SCORING = -1


class Recommender:
    """Safe to use from any thread, and while its engines learn.

    An unknown publisher gets empty answers, and a video that is unknown or unavailable gets its publisher's
    trending list. A video that is limited to some countries is offered only if `context["country"]` is one of
    them. With `tags`, only videos that have one of them are offered, and with `exclude_tags` only those that
    have none.
    """

    def __init__(self, *engines: Engine) -> None:
        self._engines = engines
        self._keeps_time = False  # a worker's ticks open and shut availability windows; else requests do

    @classmethod
    def load(cls, folder: str | Path, version: str | int | None = None) -> Self:
        """Open what a worker, `replay --state` or `save` left. Availability windows follow the clock."""
        engines = storage.load_shards(folder, version)
        for engine in engines:
            engine.flush()
        return cls._standing_alone(*engines)

    @classmethod
    def fit(
        cls, events: Any, settings: Settings | None = None, catalog: Any = None, *, columns: str | None = None
    ) -> Self:
        """Learn from a history file or a data frame, as `replay` does. `catalog` may also be records."""
        engine = Engine(settings or Settings())
        with read_events(events, engine.settings.events, columns=columns) as log:
            replay(engine, log, catalog_of(catalog))
        return cls._standing_alone(engine)

    @classmethod
    def _standing_alone(cls, *engines: Engine) -> Self:
        model = cls(*engines)
        model._keeps_time = True
        for engine in engines:
            engine.catalog.advance(time.time())
        return model

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Leave a state folder that `load`, `cowatch serve` and a worker can start from."""
        with storage.take_over(Path(folder).expanduser(), overwrite=overwrite) as state:
            state.replace((engine, {}) for engine in self._engines)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Recommender cannot be pickled or copied: save() it, and load() it elsewhere")

    @property
    def version(self) -> str:
        return max((engine.version for engine in self._engines), key=int, default="")

    def publishers(self) -> list[str]:
        return sorted(name for engine in self._engines for name in list(engine.capacity.publishers.slots))

    def engine(self, publisher: str) -> Engine | None:
        """The shard that holds the publisher."""
        return next((one for one in self._engines if publisher in one.capacity.publishers.slots), None)

    def stats(self, publisher: str | None = None) -> Stats:
        each = (astuple(engine.stats(publisher)) for engine in self._engines)
        return Stats(*map(sum, zip(*each, strict=True)))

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
        scoring: Scoring | Literal["trending"] | None = None,
    ) -> list[Neighbor]:
        """The best k for a viewer who watched `history`, oldest first, after the kept trail of `viewer`."""
        if isinstance(history, str) or not isinstance(history, Sized):
            raise CowatchError(f"history must be a list of video ids, not {type(history).__name__}")
        if len(history) > MAX_HISTORY:
            raise CowatchError(f"a history may hold {MAX_HISTORY} videos at most, not {len(history)}")
        if scoring is not None and scoring not in SCORINGS:
            raise CowatchError(f"scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}")
        request = Request(k, context, tags, exclude_tags)
        with self._reading(publisher) as engine:
            if engine is None:
                return []
            watched = _find(engine, publisher, history)
            if viewer is not None:
                watched = np.concatenate([engine.trails.watched(publisher, str(viewer)), watched])
            order = _OWN_SCORING if scoring is None else SCORINGS[scoring]
            return engine.requests.answer(
                publisher, watched, request, order, personal=True, exclude_watched=exclude_watched
            )

    def up_next(
        self, video: Id, k: int = 20, publisher: str = DEFAULT_PUBLISHER, **rules: Any
    ) -> list[Neighbor]:
        """One video's list, as it would be published now. `rules`: `context`, `tags` and `exclude_tags`."""
        return self._list([video], publisher, Request(k, **rules), _OWN_SCORING)

    def similar(
        self, video: Id, k: int = 20, publisher: str = DEFAULT_PUBLISHER, **rules: Any
    ) -> list[Neighbor]:
        """Videos like this one, whichever is watched first."""
        return self._list([video], publisher, Request(k, **rules), tables.Scoring.BY_SIMILARITY)

    def trending(self, k: int = 20, publisher: str = DEFAULT_PUBLISHER, **rules: Any) -> list[Neighbor]:
        return self._list([], publisher, Request(k, **rules), tables.Scoring.BY_TRENDING)

    def explain(self, a: Id, b: Id, publisher: str = DEFAULT_PUBLISHER) -> Explanation:
        """The evidence for showing b after a."""
        with self._requiring(publisher) as engine:
            self._require_videos([a, b], publisher)
            pair = _find(engine, publisher, [a, b])
            k = engine.settings.model_for(publisher).list_size
            return evidence.explain(engine, pair, self.up_next(a, k, publisher))

    def links(self, video: Id, publisher: str = DEFAULT_PUBLISHER) -> Links:
        with self._reading(publisher) as engine:
            if engine is None:
                return Links([], [])
            return evidence.links_of(engine, _available(engine, publisher, [video]))

    def history(self, viewer: Id, publisher: str = DEFAULT_PUBLISHER) -> list[str]:
        """A viewer's last plays, oldest first."""
        with self._reading(publisher) as engine:
            if engine is None:
                return []
            return engine.videos.names(engine.trails.watched(publisher, str(viewer)))

    def videos(self, publisher: str = DEFAULT_PUBLISHER, limit: int | None = None) -> list[str]:
        """The available videos, most watched first."""
        with self._reading(publisher) as engine:
            if engine is None:
                return []
            members = engine.videos.members(publisher)
        return evidence.most_watched(engine, publisher, members, limit)

    def records(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        """Of those that are known and available; one with no record gets a bare one."""
        with self._reading(publisher) as engine:
            if engine is None:
                return []
            ids = engine.videos.names(_available(engine, publisher, videos))
        return [
            engine.catalog.record(publisher, v) or CatalogRecord(publisher_id=publisher, video_id=v)
            for v in ids
        ]

    def search(self, text: str, limit: int = 20, publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        """Available videos, by title."""
        with self._reading(publisher) as engine:
            if engine is None:
                return []
        return engine.catalog.search(publisher, text, limit)

    def published(
        self, publisher: str = DEFAULT_PUBLISHER, videos: Sequence[Id] | None = None
    ) -> dict[str, list[str]]:
        """The lists as they were last published, of all videos or of some."""
        with self._reading(publisher) as engine:
            if engine is None:
                return {}
            if videos is None:
                return evidence.published(engine, engine.videos.members(publisher))
            return evidence.published(engine, _available(engine, publisher, videos))

    def coverage(self, publisher: str = DEFAULT_PUBLISHER) -> float:
        """The share of available videos that are in some published list."""
        with self._reading(publisher) as engine:
            if engine is None:
                return 0.0
            members = engine.videos.members(publisher)
        return evidence.coverage(engine, members)

    def graph(
        self, publisher: str = DEFAULT_PUBLISHER, *, half_life: str = "1 year", channel: str = "next"
    ) -> "tuple[csr_array, list[str]]":
        """Decayed counts, with row A and column B for A→B, and the ids of the rows and columns."""
        for value, known in (half_life, evidence.HALF_LIFE_NAMES), (channel, CHANNELS):
            if value not in known:
                raise CowatchError(f"{value!r} is not one of: {', '.join(known)}")
        with self._requiring(publisher) as engine:
            videos = engine.videos.members(publisher)
            return evidence.graph_of(engine, videos, half_life, channel), engine.videos.names(videos)

    def vectors(self, publisher: str = DEFAULT_PUBLISHER) -> "KeyedVectors":
        """A copy of the available videos' input vectors, whose cosines say what is similar."""
        from gensim.models import KeyedVectors

        with self._reading(publisher):
            ids = self.videos(publisher)
            found = self.vectors_of(ids, publisher)
        vectors = KeyedVectors(found.shape[1])
        vectors.add_vectors(ids, found)
        return vectors

    def vectors_of(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> NDArray[np.float32]:
        """[videos, dimensions]; zeros for an unknown video."""
        with self._reading(publisher) as engine:
            if engine is None:
                return np.zeros((len(videos), 0), np.float32)
            slots = _find(engine, publisher, videos)
            return engine.memory.arrays["inputs"][slots] * (slots >= 0)[:, None]

    @contextmanager
    def _reading(self, publisher: str) -> Iterator[Engine | None]:
        """The publisher's shard, held still."""
        engine = self.engine(publisher)
        if engine is None:
            yield None
            return
        with engine.lock:
            if self._keeps_time and engine.catalog.next_change() <= time.time():
                engine.catalog.advance(time.time())
            yield engine if publisher in engine.capacity.publishers.slots else None

    @contextmanager
    def _requiring(self, publisher: str) -> Iterator[Engine]:
        """`_reading`, for an answer that cannot be empty."""
        with self._reading(publisher) as engine:
            if engine is None:
                raise CowatchError(f"the model has no publisher {publisher!r}")
            yield engine

    def _require_videos(self, videos: Sequence[Id], publisher: str) -> None:
        for video in videos:
            if not self.records([video], publisher):
                raise CowatchError(f"{publisher!r} has no available video {str(video)!r}")

    def _list(self, videos: list[Id], publisher: str, request: Request, scoring: int) -> list[Neighbor]:
        with self._reading(publisher) as engine:
            if engine is None:
                return []
            slots = _available(engine, publisher, videos)
            return engine.requests.answer(
                publisher, slots, request, scoring, personal=False, exclude_watched=True
            )


def _find(engine: Engine, publisher: str, videos: Sequence[Id]) -> Slots:
    return engine.videos.find(publisher, [str(video) for video in videos])


def _available(engine: Engine, publisher: str, videos: Sequence[Id]) -> Slots:
    slots = _find(engine, publisher, videos)
    return slots[engine.videos.are_available(slots)]
