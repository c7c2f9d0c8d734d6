"""Baselines that count: what a team would build in a week, on decayed counters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from stream_app.evaluation.protocols.plays import DAY, HOUR, NONE, SITTING, Codes, Floats
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import Split, VideoRanges
from walker_ext.graph.baselines import fill_lists, running_leaders

Method = Literal["transitions", "sequential-rules", "co-occurrence"]

# From breaking news to courses.
HALF_LIVES = (180.0, HOUR / 4, HOUR, 6 * HOUR, 2 * DAY, 16 * DAY, 128 * DAY, 730 * DAY, np.inf)
WINDOW = 5  # plays ahead that sequential rules and co-occurrence count, at a weight of 1 / steps
TIE_BREAK = 1e-7  # times log(views): too little to outweigh a play, enough to order equal counts


@dataclass(frozen=True)
class _Counters:
    """Additions to a sparse table of rows by videos, in time order."""

    cell_row: Codes
    cell_video: Codes
    cells: Codes
    time: Floats
    log_weight: Floats
    rows: int
    videos: int

    @classmethod
    def of(cls, row: Codes, video: Codes, time: Floats, log_weight: Floats, shape: tuple[int, int]) -> Self:
        added = row.astype(np.int64) << 32 | video
        keys = np.sort(added)  # np.unique's inverse would take three times the memory
        keys = keys[np.diff(keys, prepend=NONE) != 0]
        cells = np.searchsorted(keys, added).astype(np.int32)
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32), cells, time, log_weight, *shape)

    def leaders(
        self, rows: Codes, cutoffs: Floats, exclusions: VideoRanges, half_life: float, k: int
    ) -> Codes:
        """Each row's top k from the additions before its cutoff. Cutoffs must not decrease."""
        # Forward decay, in logarithms: newer additions weigh more, so that older ones need no sweep.
        log_weights = self.log_weight + (self.time - self.time[:1]) * (np.log(2) / half_life)
        row_starts = np.searchsorted(self.cell_row, np.arange(self.rows + 1))
        table = row_starts, self.cell_row, self.cell_video, self.cells, log_weights
        return running_leaders(*table, rows, np.searchsorted(self.time, cutoffs), exclusions, self.videos, k)


class Counting:
    """Gives each case a list from the events before the last refresh. Counters are kept per publisher."""

    def __init__(self, split: Split, queries: Queries, refresh: float) -> None:
        self._split, self._plays, self._queries = split, split.learned, queries
        self._cutoffs = split.cutoffs(refresh)

    def most_watched(self, half_life: float) -> Codes:
        """The publisher's top videos, whatever the viewer just watched."""
        queries = self._queries
        return self._views.leaders(
            self._split.publisher, self._cutoffs, queries.exclusions, half_life, queries.k
        )

    def linked(self, method: Method, *, published: bool = True) -> Iterator[tuple[float, Codes]]:
        """The lists at each half-life. Short ones are filled from trending.

        Like the engine's topic, `published` lists have none for a video that nobody has played.
        """
        links, split = self._links(method), self._split
        missing = (self._plays.first_played()[split.source] >= self._cutoffs) & split.by_lists & published
        for half_life in HALF_LIVES:
            lists = self._look_up(links, half_life)
            fill_lists(lists, self.most_watched(half_life))
            lists[missing] = NONE
            yield half_life, lists

    def _look_up(self, links: _Counters, half_life: float) -> Codes:
        queries = self._queries
        if queries.per_case == 1:
            return links.leaders(queries.video, self._cutoffs, queries.exclusions, half_life, queries.k)
        cutoffs, nothing = self._cutoffs.repeat(queries.per_case), VideoRanges.empty(len(queries))
        return queries.combine(links.leaders(queries.video, cutoffs, nothing, half_life, queries.depth))

    @cached_property
    def _views(self) -> _Counters:
        videos, views = self._plays.videos, self._plays[self._plays.views]
        shape = len(videos.publishers), len(videos)
        return _Counters.of(
            videos.publisher[views.video], views.video, views.time, np.zeros(len(views)), shape
        )

    def _links(self, method: Method) -> _Counters:
        plays = self._plays
        ends, log_weight = self._pairs(1 if method == "transitions" else WINDOW)
        time = plays.time[ends[:, 1]]
        if method == "co-occurrence":
            ends = np.hstack([ends, ends[:, ::-1]]).reshape(-1, 2)
            time, log_weight = time.repeat(2), log_weight.repeat(2)
        log_weight += self._tie_break[ends[:, 1]]
        ends = plays.video[ends]
        return _Counters.of(ends[:, 0], ends[:, 1], time, log_weight, (len(plays.videos), len(plays.videos)))

    @cached_property
    def _tie_break(self) -> Floats:
        return TIE_BREAK * np.log1p(self._plays.views_before(self._plays.video, self._plays.time))

    def _pairs(self, window: int) -> tuple[Codes, Floats]:
        """The rows [A, B] of every A-then-B within `window` plays, in B's order, and its log weight."""
        plays, repeats = self._plays, self._split.repeats
        trails = plays.trails(self._split.max_gap, repeats=repeats)
        rows = trails.rows.astype(np.int32)
        # The engine's own discount for a long pause, so that it is no advantage of ours.
        closeness = np.sqrt(SITTING / np.maximum(trails.gap, SITTING))
        pairs, log_weights, weakest = [], [], closeness
        for steps in range(1, window + 1):
            at = np.flatnonzero(trails.depth >= steps)
            if not repeats:
                at = at[plays.video[rows[at]] != plays.video[rows[at - steps]]]
            pairs.append(np.column_stack([rows[at - steps], rows[at]]))
            log_weights.append(np.log(weakest[at] / steps))
            weakest = np.minimum(weakest, np.roll(closeness, steps))
        ends = np.concatenate(pairs)
        order = np.argsort(ends[:, 1], kind="stable")
        return ends[order], np.concatenate(log_weights)[order]
