"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky 2008), by the library `implicit`."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stream_app.evaluation.protocols.plays import NONE, Codes, Rows
from stream_app.evaluation.protocols.split import Split, VideoRanges
from stream_app.progress import progress_bar

FACTORS, ITERATIONS = 64, 10
REFITS = 10  # along a stream, with about as many cases after each
SCORES_AT_ONCE = 1 << 22  # cases times videos


class AlsOptions(NamedTuple):
    confidence: float  # in a play, against 1 in a video that was not played
    regularization: float
    decay: float  # a video played n steps ago gets a share n ** -decay of the confidence

    def __str__(self) -> str:
        return f"confidence {self.confidence:g}, regularisation {self.regularization:g}, decay {self.decay:g}"


class Als:
    """A model for each publisher. A case's factors are solved from its history, so its viewer may be new."""

    name = "als"

    def __init__(self, split: Split, tick: float, seed: int) -> None:
        self.grid: Sequence[AlsOptions] = [
            AlsOptions(*options) for options in product((5.0, 30.0), (5.0, 50.0), (0.0, 1.0, 3.0))
        ]
        self._split, self._seed = split, seed
        cutoffs = split.cutoffs(tick)
        refits = np.unique(cutoffs[np.arange(REFITS) * len(split) // REFITS])
        self._fitted_at = refits[np.searchsorted(refits, cutoffs, "right") - 1]
        self._fitted_for: tuple[float, ...] = ()
        self._models: dict[int, tuple[Any, Codes]] = {}  # by publisher, with the video of each column

    def tuning_cases(self) -> Rows:
        """Those of the last fit, so that trying an option takes one fit."""
        return np.flatnonzero(self._fitted_at == self._fitted_at[-1])

    def rank(self, options: AlsOptions, cases: Rows, exclusions: VideoRanges, k: int) -> Codes:
        from threadpoolctl import threadpool_limits

        lists = np.full((len(cases), k), NONE, np.int32)
        fitted_at, publishers = self._fitted_at[cases], self._split.publisher[cases]
        with threadpool_limits(1, "blas"), progress_bar(self.name, len(cases), "cases") as bar:
            for moment in np.unique(fitted_at):
                for publisher, (model, videos) in self._fit(options, moment).items():
                    own = np.flatnonzero((fitted_at == moment) & (publishers == publisher))
                    step = max(SCORES_AT_ONCE // len(videos), 1)
                    for part in (own[first : first + step] for first in range(0, len(own), step)):
                        histories = _matrix(self._split.histories.only(cases[part]), videos, options.decay)
                        # The library's confidence includes the 1 that every video has.
                        histories.data = 1 + (options.confidence - 1) * histories.data
                        scores = model.recalculate_user(part, histories) @ model.item_factors.T
                        scores[np.diff(histories.indptr) == 0] = -np.inf  # none of its videos is known
                        scores[_matrix(exclusions.only(cases[part]), videos).nonzero()] = -np.inf
                        best = _best(scores, videos, k)
                        lists[part, : best.shape[1]] = best
                        bar.update(len(part))
        return lists

    def _fit(self, options: AlsOptions, moment: float) -> dict[int, tuple[Any, Codes]]:
        """The models of the plays before that moment. They are kept for the next decay that is tried."""
        from implicit.cpu.als import AlternatingLeastSquares

        wanted = moment, options.confidence, options.regularization
        if wanted == self._fitted_for:
            return self._models
        self._fitted_for, self._models = wanted, {}
        learned = self._split.learned
        plays = learned[(learned.time < moment) & (learned.viewer != NONE)]
        publishers = plays.videos.publisher[plays.video]
        for publisher in np.intersect1d(publishers, self._split.publisher).tolist():
            own = plays[publishers == publisher]
            videos, columns = np.unique(own.video, return_inverse=True)
            rows = np.unique(own.viewer, return_inverse=True)[1]
            played = sparse.csr_matrix((np.ones(len(own), bool), (rows, columns)))
            model = AlternatingLeastSquares(
                FACTORS, options.regularization, iterations=ITERATIONS, num_threads=1, random_state=self._seed
            )
            model.fit(played.astype(np.float32) * options.confidence, show_progress=False)
            self._models[publisher] = model, videos
        return self._models


def _matrix(ranges: VideoRanges, videos: Codes, decay: float = 0.0) -> sparse.csr_matrix:
    """[cases, videos]: n ** -decay for a video whose latest place is the nth from the end of its range."""
    lengths = ranges.stop - ranges.start
    rows = np.arange(len(lengths)).repeat(lengths)
    steps = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows] + 1
    named = ranges.videos[ranges.stop[rows] - steps]
    columns = np.searchsorted(videos, named).clip(max=len(videos) - 1)
    known = np.flatnonzero(videos[columns] == named)
    latest = known[np.unique(rows[known] * len(videos) + columns[known], return_index=True)[1]]
    weights = steps[latest].astype(np.float32) ** -decay
    return sparse.csr_matrix((weights, (rows[latest], columns[latest])), shape=(len(lengths), len(videos)))


def _best(scores: np.ndarray, videos: Codes, k: int) -> Codes:
    """The videos of each row's highest k scores, with NONE for a score of minus infinity."""
    top = np.argpartition(-scores, min(k, len(videos)) - 1)[:, :k]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), kind="stable"), 1)
    return np.where(np.take_along_axis(scores, top, 1) > -np.inf, videos[top], NONE)
