"""Replays the training events through the production engine, and checks it for look-ahead."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stream_app.engine import Engine
from stream_app.evaluation.models.audit import Audit
from stream_app.evaluation.models.published import Published, serve
from stream_app.evaluation.protocols.plays import NONE, Codes, VideoCodes
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import LookAheadError, Split
from stream_app.evaluation.wording import moment_text
from stream_app.events import CatalogRecord, EventBatch
from stream_app.model import hash_ids, hash_pairs
from stream_app.model.ranking.lists import Tick
from stream_app.model.state.memory import slices
from stream_app.progress import progress_bar
from stream_app.recommender import Recommender
from stream_app.settings import Settings

Hashes = NDArray[np.uint64]
_LISTS_AT_ONCE = 20_000  # enough to hide numpy's overhead, and a few MB
_EVENTS_PER_UPDATE = 4096  # of the progress bar


@dataclass(frozen=True)
class EngineRun:
    """One replay of the training events, under one set of settings."""

    name: str
    settings: Settings
    catalog: Sequence[CatalogRecord]
    split: Split
    batches: Callable[[], Iterable[EventBatch]]  # the whole log

    def published(self, queries: Queries) -> Codes:
        """What each case finds on the output topic."""
        ticks = self._replay(Engine(self.settings, histories=False))
        return serve(self._audit().passed(_gather(ticks, self.split.plays.videos)), queries)

    def recommended(self, k: int) -> Codes:
        """What `Recommender.recommend` returns for each case's history."""
        split, tick = self.split, self.settings.tick
        engine = Engine(self.settings)
        recommender = Recommender(engine)
        lists = np.full((len(split), k), NONE, np.int32)
        if split.protocol == "stream":
            for as_of in (done.as_of for done in self._replay(engine) if done.as_of is not None):
                # The engine will learn nothing more before the end of the tick that holds the next event.
                following = split.plays.time[np.searchsorted(split.plays.time, as_of) :][:1]
                until = (following[0] // tick + 1) * tick if len(following) else np.inf
                for case in range(*np.searchsorted(split.time, [as_of, until])):
                    self._recommend(recommender, case, lists[case])
        else:
            for _ in self._replay(engine):
                pass
            with progress_bar(self.name, len(split), "cases") as bar:
                for case in range(len(split)):
                    self._recommend(recommender, case, lists[case])
                    bar.update()
        self._audit().check(lists, split.moment)
        return lists

    def _recommend(self, recommender: Recommender, case: int, places: Codes) -> None:
        split, videos, k = self.split, self.split.plays.videos, len(places)
        publisher, history = videos.publishers[split.publisher[case]], videos.ids(split.history(case))
        # These cases are moves to another video, which may be one watched before.
        moves_on = split.by_lists
        listed = recommender.recommend(
            history, k=k + moves_on, publisher=publisher, exclude_watched=split.excludes_watched
        )
        ids = (item.video_id for item in listed if not (moves_on and item.video_id == history[-1]))
        found = videos.find(publisher, islice(ids, k))
        places[:] = found + [NONE] * (k - len(found))

    def _replay(self, engine: Engine) -> Iterator[Tick]:
        times = array("d")  # of the events that the engine was given
        engine.apply_catalog(self.catalog)
        for tick in engine.replay(self._training_batches(times)):
            # The newest event that the engine has taken must lie before the tick's end.
            if engine.events and tick.as_of is not None and times[engine.events - 1] >= tick.as_of:
                raise LookAheadError(
                    f"{self.name} looks ahead: its lists as of {moment_text(tick.as_of)} were made after it "
                    f"read an event of {moment_text(times[engine.events - 1])}"
                )
            yield tick

    def _training_batches(self, times: "array[float]") -> Iterator[EventBatch]:
        """The training plays, and feedback up to the first withheld play, which later feedback may betray."""
        row, withheld = 0, False
        with progress_bar(self.name, len(self.split.learned)) as bar:
            for batch in self.batches():
                is_play, wanted = batch.is_play(), np.ones(len(batch), bool)
                count = int(is_play.sum())
                wanted[is_play] = self.split.training[row : row + count]
                wanted &= is_play | (np.logical_and.accumulate(wanted) & (not withheld))
                row, withheld = row + count, withheld or not wanted.all()
                kept = batch if wanted.all() else batch[np.flatnonzero(wanted)]
                times.frombytes(kept.timestamp.tobytes())
                for part in map(kept.__getitem__, slices(len(kept), _EVENTS_PER_UPDATE)):
                    yield part
                    bar.update(len(part.plays()))

    def _audit(self) -> Audit:
        return Audit(self.name, self.split.learned, self.catalog)


def _gather(ticks: Iterable[Tick], videos: VideoCodes) -> Iterator[Published]:
    """Many ticks' lists at once: at a tick of a second, most hold one or two."""
    codes = _HashedCodes(videos)
    keyed = ((*tick.lists.keys(), np.full(len(tick.lists), tick.as_of)) for tick in ticks if len(tick.lists))
    while True:
        parts, count = [], 0
        while count < _LISTS_AT_ONCE and (part := next(keyed, None)):
            parts.append(part)
            count += len(part[0])
        if not parts:
            return
        publishers, sources, neighbors, as_of = map(np.concatenate, zip(*parts, strict=True))
        yield Published(codes.find(publishers, sources), as_of, codes.find(publishers[:, None], neighbors))


class _HashedCodes:
    """From the engine's hashes of a publisher and a video to the log's code."""

    def __init__(self, videos: VideoCodes) -> None:
        keys = hash_pairs(
            hash_ids(videos.publishers)[videos.publisher], hash_ids([v for _, v in videos.keys])
        )
        self._codes = np.argsort(keys).astype(np.int32)
        self._keys = keys[self._codes]

    def find(self, publishers: Hashes, videos: Hashes) -> Codes:
        keys = hash_pairs(publishers, videos)
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._codes[places], NONE)
