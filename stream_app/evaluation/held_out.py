"""The held-out-viewer protocol, for any recommender."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from stream_app.evaluation.metrics.measures import Figure, Scorer
from stream_app.evaluation.models.counting import Counting
from stream_app.evaluation.protocols.plays import NONE, Codes, Plays
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.splitting import hold_out_viewers, require_enough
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
        self._split = hold_out_viewers(plays, np.inf, seed)
        require_enough(self._split, tick=1.0)
        self._scorer = Scorer(self._split)
        viewers = [viewer for viewer, items in liked.items() if viewer and len(items)]
        self.viewers = [viewers[code] for code in self._split.viewer.tolist()]
        held = set(self.viewers)
        self.training = {viewer: items for viewer, items in liked.items() if viewer not in held}

    def score(self, rank: Callable[[list[str]], Iterable[str]], k: int = 10) -> dict[str, Figure]:
        """`rank` turns ten liked items into items, best first. The ten and any repeats are skipped."""
        videos = self._split.plays.videos
        lists = np.full((len(self._split), k), NONE, np.int32)
        for case, row in enumerate(lists):
            given = videos.ids(self._split.history(case))
            fresh = (item for item in dict.fromkeys(rank(list(given))) if item not in given)
            found = videos.find(DEFAULT_PUBLISHER, islice(fresh, k))
            row[: len(found)] = found
        return self._figures(lists)

    def score_popular(self, k: int = 10) -> dict[str, Figure]:
        """The baseline: the items that most training viewers liked."""
        queries = Queries.of(self._split, k)
        return self._figures(Counting(self._split, queries, refresh=1.0).most_watched(np.inf))

    def _figures(self, lists: Codes) -> dict[str, Figure]:
        return self._scorer.figures(lists, [self._scorer.everyone])[0]
