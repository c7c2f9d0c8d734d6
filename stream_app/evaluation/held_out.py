"""The held-out-viewer protocol, for any recommender."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from stream_app.evaluation.asks import Asks
from stream_app.evaluation.counting import Counting
from stream_app.evaluation.measures import Figure, Judge
from stream_app.evaluation.plays import NONE, Codes, Plays
from stream_app.evaluation.protocols import hold_out_viewers, require_enough
from stream_app.events.batch import DEFAULT_PUBLISHER, EventBatch


class HeldOut:
    """Holds out a fifth of the viewers who liked over ten items. Their first ten predict the rest.

    Train on `training`, then compare `score(your_function)` with `score_popular()`.
    """

    def __init__(self, liked: Mapping[str, Sequence[str]], *, seed: int = 0) -> None:
        """`liked` gives each viewer's items, oldest first."""
        plays = Plays.read(
            EventBatch([DEFAULT_PUBLISHER] * len(items), [viewer] * len(items), items, np.zeros(len(items)))
            for viewer, items in liked.items()
        )
        self._trial = hold_out_viewers(plays, np.inf, seed)
        require_enough(self._trial, tick=1.0)
        self._judge = Judge(self._trial)
        viewers = [viewer for viewer, items in liked.items() if viewer and len(items)]
        self.viewers = [viewers[code] for code in self._trial.viewer.tolist()]
        held = set(self.viewers)
        self.training = {viewer: items for viewer, items in liked.items() if viewer not in held}

    def score(self, rank: Callable[[list[str]], Iterable[str]], k: int = 10) -> dict[str, Figure]:
        """`rank` turns ten liked items into items, best first. The ten and any repeats are skipped."""
        videos = self._trial.plays.videos
        lists = np.full((len(self._trial), k), NONE, np.int32)
        for case, row in enumerate(lists):
            given = videos.ids(self._trial.history(case))
            fresh = (item for item in dict.fromkeys(rank(list(given))) if item not in given)
            found = videos.find(DEFAULT_PUBLISHER, islice(fresh, k))
            row[: len(found)] = found
        return self._figures(lists)

    def score_popular(self, k: int = 10) -> dict[str, Figure]:
        """The baseline: the items that most training viewers liked."""
        asks = Asks.of(self._trial, k)
        return self._figures(Counting(self._trial, asks, refresh=1.0).most_watched(np.inf))

    def _figures(self, lists: Codes) -> dict[str, Figure]:
        return self._judge.figures(lists, [self._judge.everyone])[0]
