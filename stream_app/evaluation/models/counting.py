"""Baselines that count: what a team would build in a week, on decayed counters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stream_app.evaluation.protocols.plays import DAY, HOUR, NONE, SITTING, Codes, Floats
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import Split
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

    @classmethod
    def of(cls, row: Codes, video: Codes, time: Floats, log_weight: Floats, rows: int) -> "_Counters":
        added = row.astype(np.int64) << 32 | video
        keys = np.sort(added)  # np.unique's inverse would take three times the memory
        keys = keys[np.diff(keys, prepend=NONE) != 0]
        cells = np.searchsorted(keys, added).astype(np.int32)
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32), cells, time, log_weight, rows)

    def leaders(self, rows: Codes, cutoffs: Floats, half_life: float, k: int) -> Codes:
        """Each row's top k from the additions before its cutoff. Cutoffs must not decrease."""
        # Forward decay, in logarithms: newer additions weigh more, so that older ones need no sweep.
        log_weights = self.log_weight + (self.time - self.time[:1]) * (np.log(2) / half_life)
        after = np.searchsorted(self.time, cutoffs).astype(np.int64)
        return running_leaders(
            self.cell_row, self.cell_video, self.cells, log_weights, rows, after, self.rows, k
        )


class Counting:
    """Gives each case a list from the events before the last refresh. Counters are kept per publisher."""

    def __init__(self, split: Split, queries: Queries, refresh: float) -> None:
        self._split, self._plays, self._queries = split, split.learned, queries
        self._cutoffs = np.floor(queries.moment / refresh) * refresh

    def most_watched(self, half_life: float) -> Codes:
        """The publisher's top videos, whatever the viewer just watched."""
        return self._filled(np.full((len(self._split), self._queries.k), NONE, np.int32), half_life)

    def linked(self, method: Method) -> Iterator[tuple[float, Codes]]:
        """The lists at each half-life. Short ones are filled from trending."""
        queries, links = self._queries, self._links(method)
        # Like the engine's topic, counters hold no list for a video that nobody has played.
        unseen = (self._plays.first_played()[queries.video] >= self._cutoffs) & self._split.by_lists
        for half_life in HALF_LIVES:
            lists = queries.combine(links.leaders(queries.video, self._cutoffs, half_life, queries.depth))
            lists = self._filled(lists, half_life)
            lists[unseen[:: queries.per_case]] = NONE
            yield half_life, lists

    def _filled(self, lists: Codes, half_life: float) -> Codes:
        k, each = self._queries.k, self._queries.per_case
        trending = self._views.leaders(self._split.publisher, self._cutoffs[::each], half_life, k + each)
        queried = self._queries.video.reshape(-1, each)
        fill_lists(lists, trending, np.full_like(queried, NONE) if self._split.repeats else queried)
        return lists

    @cached_property
    def _views(self) -> _Counters:
        videos, views = self._plays.videos, self._plays[self._plays.views]
        rows = len(videos.publishers)
        return _Counters.of(
            videos.publisher[views.video], views.video, views.time, np.zeros(len(views)), rows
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
        return _Counters.of(ends[:, 0], ends[:, 1], time, log_weight, len(plays.videos))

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
