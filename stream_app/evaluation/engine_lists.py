"""The production engine on trial: it is fed the training events, and watched for look-ahead."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stream_app.engine import Engine
from stream_app.evaluation.asks import Asks
from stream_app.evaluation.audit import Audit
from stream_app.evaluation.plays import NONE, Codes, VideoCodes
from stream_app.evaluation.served import Published, serve
from stream_app.evaluation.trial import LookAheadError, Trial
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
    trial: Trial
    batches: Callable[[], Iterable[EventBatch]]  # the whole log

    def published(self, asks: Asks) -> Codes:
        """What each case finds on the output topic."""
        ticks = self._replay(Engine(self.settings, histories=False))
        return serve(self._audit().passed(_gather(ticks, self.trial.plays.videos)), asks)

    def recommended(self, k: int) -> Codes:
        """What `Recommender.recommend` answers to each case's history."""
        trial, tick = self.trial, self.settings.tick
        engine = Engine(self.settings)
        recommender = Recommender(engine)
        lists = np.full((len(trial), k), NONE, np.int32)
        if trial.protocol == "stream":
            for as_of in (done.as_of for done in self._replay(engine) if done.as_of is not None):
                # The engine will learn nothing more before the end of the tick that holds the next event.
                following = trial.plays.time[np.searchsorted(trial.plays.time, as_of) :][:1]
                until = (following[0] // tick + 1) * tick if len(following) else np.inf
                for case in range(*np.searchsorted(trial.time, [as_of, until])):
                    self._answer(recommender, case, lists[case])
        else:
            for _ in self._replay(engine):
                pass
            with progress_bar(self.name, len(trial), "cases") as bar:
                for case in range(len(trial)):
                    self._answer(recommender, case, lists[case])
                    bar.update()
        self._audit().check(lists, trial.moment)
        return lists

    def _answer(self, recommender: Recommender, case: int, places: Codes) -> None:
        trial, videos, k = self.trial, self.trial.plays.videos, len(places)
        publisher, history = videos.publishers[trial.publisher[case]], videos.ids(trial.history(case))
        # These cases are moves to another video, which may be one watched before.
        moves_on = trial.by_lists
        answer = recommender.recommend(
            history, k=k + moves_on, publisher=publisher, exclude_watched=trial.protocol == "held-out"
        )
        ids = (item.video_id for item in answer if not (moves_on and item.video_id == history[-1]))
        found = videos.find(publisher, islice(ids, k))
        places[:] = found + [NONE] * (k - len(found))

    def _replay(self, engine: Engine) -> Iterator[Tick]:
        times = self.trial.learned.time
        engine.apply_catalog(self.catalog)
        for tick in engine.replay(self._training_batches()):
            # The newest event that the engine has taken must lie before the tick's end.
            if engine.events and tick.as_of is not None and times[engine.events - 1] >= tick.as_of:
                raise LookAheadError(
                    f"{self.name} looks ahead: its lists as of {moment_text(tick.as_of)} were made after it "
                    f"read an event of {moment_text(times[engine.events - 1])}"
                )
            yield tick

    def _training_batches(self) -> Iterator[EventBatch]:
        row = 0
        with progress_bar(self.name, len(self.trial.learned)) as bar:
            for batch in self.batches():
                training = self.trial.training[row : row + len(batch)]
                row += len(batch)
                kept = batch if training.all() else batch[np.flatnonzero(training)]
                for part in slices(len(kept), _EVENTS_PER_UPDATE):
                    yield kept[part]
                    bar.update(len(kept.timestamp[part]))

    def _audit(self) -> Audit:
        return Audit(self.name, self.trial.learned, self.catalog)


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
