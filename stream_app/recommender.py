"""Asks a model for recommendations: a saved one, one fitted to a log, or one that a worker is updating."""

import time
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from stream_app import storage
from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, catalog_of, read_events
from stream_app.messages import Neighbor, RankedRow
from stream_app.model.evidence import Explanation, Links
from stream_app.model.ranking.requests import DEFAULT_K, ListKind, ListRequest
from stream_app.model.reader import ModelReader
from stream_app.model.state.publishers import SCORINGS, Stats
from stream_app.model.viewers.histories import PastPlay
from stream_app.observe import observe, writer_lock
from stream_app.optional import require_gensim
from stream_app.replay import replay
from stream_app.rules import NO_RULES, PageRow, Rules, Scenario, rows_of
from stream_app.settings import Limits, Scoring, Settings, checked

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from scipy.sparse import csr_array

Id = str | int  # 7 and "7" are one video


class Recommender:
    """Safe to use from any thread, and while its engines learn.

    An unknown publisher gets empty answers, and a video that is unknown or unavailable gets its publisher's
    trending list. Every list takes `viewer`, `exclude_watched` and the fields of `Rules` as keywords. `k` is
    20 by default, or the number of candidates.
    """

    def __init__(
        self, *engines: Engine, settings: Settings | None = None, clock: Callable[[], float] | None = None
    ) -> None:
        """With no engines it is empty, until `observe` gives it one with these settings.

        Given the `clock` of whoever ticks the engines, it serves no expired video though a tick is late.
        """
        if not all(isinstance(engine, Engine) for engine in engines):
            raise CowatchError("pass settings by name, as in Recommender(settings=Settings())")
        self._engines = engines
        self._settings = None if settings is None else checked(settings)
        self._clock = clock
        self._writing = writer_lock()
        self._keeps_time = False  # whether requests open and shut availability windows, for want of ticks

    @classmethod
    def load(
        cls, folder: str | Path, version: str | int | None = None, *, settings: Settings | None = None
    ) -> Self:
        """Open what a worker, `replay --state` or `save` left. Availability windows follow the clock.

        The scenarios of `settings` are added to those that the model was saved with.
        """
        engines = storage.load_shards(folder, version, settings)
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
        model = cls(*engines, clock=_wall_clock)
        model._keeps_time = True
        return model

    @classmethod
    def of_vectors(
        cls,
        vectors: "KeyedVectors",
        catalog: Sequence[CatalogRecord] = (),
        scenarios: Mapping[str, Scenario] = {},
    ) -> Self:
        """Serve gensim's vectors as the default publisher. Lists are by cosine, and trending by frequency."""
        ids = [str(key) for key in vectors.index_to_key]
        engine = Engine.of_vectors(
            ids, vectors.vectors, vectors.expandos.get("count", np.ones(len(ids))), scenarios
        )
        known = {(DEFAULT_PUBLISHER, video) for video in ids}
        engine.apply_catalog([each for each in catalog if (each.publisher_id, each.video_id) in known])
        engine.order_trending()
        return cls._standing_alone(engine)

    def observe(self, events: Any = (), *, catalog: Any = None, now: float | None = None) -> None:
        """Learn from events, as dicts or a data frame, and from catalogue records, and then tick.

        If any is unusable, this raises and learns nothing. Given `now`, in epoch seconds, the model goes by
        that clock until the next call, and not by the wall's.
        """
        if now is not None and not (isinstance(now, Real) and 0 <= now < 1e11):
            raise CowatchError(f"now must be epoch seconds, not {now!r}")
        clock = _wall_clock if now is None else partial(float, now)
        with self._writing:
            engines = self._engines or (Engine(self._settings or Settings()),)
            observe(engines, events, catalog_of(catalog), clock())
            self._engines, self._clock, self._keeps_time = engines, clock, True

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Leave a state folder that `load`, `cowatch serve` and a worker can start from."""
        with self._writing, storage.take_over(Path(folder).expanduser(), overwrite=overwrite) as state:
            state.replace((engine, {}) for engine in self._engines or [Engine(self._settings or Settings())])

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Recommender cannot be pickled or copied: save() it, and load() it elsewhere")

    @property
    def version(self) -> str:
        return max((engine.version for engine in self._engines), key=int, default="")

    def version_of(self, publisher: str) -> str:
        """That of the shard that holds the publisher."""
        engine = self._engine_of(publisher)
        return engine.version if engine else self.version

    def publishers(self) -> list[str]:
        return sorted(name for engine in self._engines for name in engine.reader.publishers())

    def stats(self, publisher: str | None = None) -> Stats:
        each = (astuple(engine.stats(publisher)) for engine in self._engines)
        return Stats(*map(sum, zip(*each, strict=True)))

    @property
    def scenarios(self) -> Mapping[str, Scenario]:
        return self._engines[0].settings.scenarios if self._engines else {}

    def recommend(
        self,
        history: Sequence[Id] = (),
        k: int | None = None,
        publisher: str = DEFAULT_PUBLISHER,
        exclude_watched: bool = True,
        **options: Any,
    ) -> list[Neighbor]:
        """The best k for a viewer who watched `history`, oldest first, after the plays of `viewer`."""
        return self.answer(
            self.request("recommend", history, k, publisher, exclude_watched=exclude_watched, **options)
        )

    def up_next(
        self, video: Id, k: int | None = None, publisher: str = DEFAULT_PUBLISHER, **options: Any
    ) -> list[Neighbor]:
        """One video's list, as it would be published now, or ranked for a viewer."""
        return self.answer(self.request("up-next", [video], k, publisher, **options))

    def similar(
        self, video: Id, k: int | None = None, publisher: str = DEFAULT_PUBLISHER, **options: Any
    ) -> list[Neighbor]:
        """Videos like this one, whichever is watched first."""
        return self.answer(self.request("similar", [video], k, publisher, **options))

    def trending(
        self, k: int | None = None, publisher: str = DEFAULT_PUBLISHER, **options: Any
    ) -> list[Neighbor]:
        return self.answer(self.request("trending", (), k, publisher, **options))

    def page(
        self,
        rows: Sequence[Mapping[str, Any] | PageRow],
        publisher: str = DEFAULT_PUBLISHER,
        *,
        viewer: Id | None = None,
        **rules: Any,
    ) -> list[RankedRow]:
        """Several lists with no video twice. A row has a `kind`, and may have a `k` and rules of its own."""
        request = self.request("trending", (), None, publisher, viewer=viewer, rules=Rules.of(rules))
        return self._reader(publisher).page(request, rows_of(rows))

    def explain(
        self,
        a: Id | Sequence[Id] | None,
        b: Id,
        publisher: str = DEFAULT_PUBLISHER,
        *,
        kind: ListKind | None = None,
        k: int | None = None,
        **options: Any,
    ) -> Explanation:
        """Why b is in a list or is not: the up-next list of the video `a`, or that of the history `a`.

        `kind` names another list. With no options, a video's list is as long as its published one.
        """
        is_history = a is None or (isinstance(a, Sized) and not isinstance(a, str))
        videos: Any = () if a is None else a if is_history else [a]
        kind = kind or ("recommend" if is_history else "up-next")
        request = self.request(kind, videos, k, publisher, **options)
        if k is None and kind == "up-next" and request.rules == NO_RULES and request.viewer is None:
            request = replace(request, k=self._reader(publisher).list_size(publisher))
        return self.explain_request(request, b)

    def request(
        self,
        kind: ListKind,
        videos: Sequence[Id],
        k: int | None,
        publisher: str,
        *,
        viewer: Id | None = None,
        exclude_watched: bool = True,
        scoring: Scoring | Literal["trending"] | None = None,
        **keywords: Any,
    ) -> ListRequest:
        """Checks what any list is asked with. The keywords are the fields of `Rules`."""
        if isinstance(videos, str) or not isinstance(videos, Sized):
            raise CowatchError(f"history must be a list of video ids, not {type(videos).__name__}")
        if scoring is not None and scoring not in SCORINGS:
            raise CowatchError(f"scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}")
        rules = Rules.of(keywords)
        return ListRequest(
            kind,
            publisher,
            _ids(videos),
            (len(rules.candidates or ()) or DEFAULT_K) if k is None else k,
            rules,
            None if viewer is None else str(viewer),
            exclude_watched,
            None if scoring is None else SCORINGS[scoring],
            self._now(),
        )

    def answer(self, request: ListRequest) -> list[Neighbor]:
        return self._reader(request.publisher).rank(request)

    def explain_request(self, request: ListRequest, video: Id) -> Explanation:
        return self._reader(request.publisher).explain(request, str(video))

    def knows(self, viewer: Id, publisher: str = DEFAULT_PUBLISHER) -> bool:
        return self._reader(publisher).knows(publisher, str(viewer))

    def links(self, video: Id, publisher: str = DEFAULT_PUBLISHER) -> Links:
        return self._reader(publisher).links(publisher, str(video))

    def history(self, viewer: Id, publisher: str = DEFAULT_PUBLISHER) -> list[str]:
        """The videos that a viewer has played, oldest first."""
        return [play.video_id for play in self.plays(viewer, publisher)]

    def plays(self, viewer: Id, publisher: str = DEFAULT_PUBLISHER) -> list[PastPlay]:
        """That history, with each play's progress and time."""
        return self._reader(publisher).history(publisher, str(viewer))

    def videos(self, publisher: str = DEFAULT_PUBLISHER, limit: int | None = None) -> list[str]:
        """The available videos, most watched first."""
        return self._reader(publisher).most_watched(publisher, limit)

    def records(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        """Of those that are known and available; one with no record gets a bare one."""
        return self._reader(publisher).records(publisher, _ids(videos), self._now())

    def catalog(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        """The records in force, available or not. A video that has none is left out."""
        return [each for engine in self._engines for each in engine.reader.catalog(publisher, _ids(videos))]

    def is_unsafe_by_operator(self, video: Id, publisher: str = DEFAULT_PUBLISHER) -> bool:
        """Whether it has an `unsafe` that a publisher's token cannot clear."""
        merged = self._reader(publisher).merged_record(publisher, str(video))
        return bool(merged and merged.record.unsafe)

    def search(self, text: str, limit: int = 20, publisher: str = DEFAULT_PUBLISHER) -> list[CatalogRecord]:
        """Available videos, by title."""
        return self._reader(publisher).search(publisher, text, limit, self._now())

    def published(
        self, publisher: str = DEFAULT_PUBLISHER, videos: Sequence[Id] | None = None
    ) -> dict[str, list[str]]:
        """The lists as they were last published, of all videos or of some."""
        return self._reader(publisher).published(publisher, None if videos is None else _ids(videos))

    def coverage(self, publisher: str = DEFAULT_PUBLISHER) -> float:
        """The share of available videos that are in some published list."""
        return self._reader(publisher).coverage(publisher)

    def graph(
        self, publisher: str = DEFAULT_PUBLISHER, *, half_life: str = "1 year", channel: str = "next"
    ) -> "tuple[csr_array, list[str]]":
        """Decayed counts, with row A and column B for A→B, and the ids of the rows and columns."""
        return self._reader(publisher).graph(publisher, half_life, channel)

    def vectors(self, publisher: str = DEFAULT_PUBLISHER) -> "KeyedVectors":
        """A copy of the available videos' input vectors, whose cosines say what is similar."""
        require_gensim("`Recommender.vectors`")
        from gensim.models import KeyedVectors

        ids = self.videos(publisher)
        found = self.vectors_of(ids, publisher)
        vectors = KeyedVectors(found.shape[1])
        vectors.add_vectors(ids, found)
        return vectors

    def vectors_of(self, videos: Sequence[Id], publisher: str = DEFAULT_PUBLISHER) -> NDArray[np.float32]:
        """[videos, dimensions]; zeros for an unknown video."""
        return self._reader(publisher).vectors(publisher, _ids(videos))

    def _now(self) -> float:
        """0 leaves it to the ticks to shut what has expired."""
        return self._clock() if self._clock else 0.0

    def _engine_of(self, publisher: str) -> Engine | None:
        return next((engine for engine in self._engines if engine.reader.holds(publisher)), None)

    def _reader(self, publisher: str) -> ModelReader:
        """That of the publisher's shard, or one that knows no publisher."""
        engine = self._engine_of(publisher) or _empty_engine()
        if self._keeps_time and self._clock and self._writing.acquire(blocking=False):
            try:
                engine.follow_clock(self._clock())
            finally:
                self._writing.release()
        return engine.reader


def _wall_clock() -> float:
    return time.time()


@cache
def _empty_engine() -> Engine:
    return Engine(Settings(limits=Limits(publishers=1, videos=16, viewers=1)))


def _ids(videos: Sequence[Id]) -> list[str]:
    return list(map(str, videos))
