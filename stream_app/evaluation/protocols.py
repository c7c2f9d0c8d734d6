"""The four ways to cut a log into what may be learned and what must be predicted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.plays import NONE, Codes, Floats, Mask, Plays, Rows, Trails
from stream_app.evaluation.wording import duration_text

Protocol = Literal["stream", "time-split", "test-file", "held-out"]

GIVEN = 10  # liked videos that a held-out viewer shows
HELD_OUT_SHARE = 0.2
LIKED_PROGRESS = 0.5  # where events carry progress, a liked video is one watched at least this far
HISTORY_KEPT = 100  # plays handed to a recommender; keeps a bot's trail from costing its square
CHANCE_OVERLAP = 0.01  # of a test file; two files that each number their viewers from 1 share a few events
MIN_CASES = 100  # below this, a hit rate's interval is wider than ±0.1
MIN_VIEWERS = 10  # intervals rest on the spread between viewers


class LookAheadError(CowatchError):
    """A recommender knew something before it happened, so its figures would be false."""


@dataclass(frozen=True)
class Trial:
    """Cases, and the events that a recommender may learn from.

    `trail` is a run of videos, viewer after viewer. Case i knows `trail[start[i]:at[i]]`, and its
    targets are `trail[at[i]:stop[i]]`.
    """

    protocol: Protocol
    plays: Plays
    training: Mask  # over `plays`
    max_gap: float  # between two plays that a baseline links
    trail: Codes
    start: Rows
    at: Rows
    stop: Rows
    viewer: Codes
    time: Floats  # of the first target
    gap: Floats  # before the first target

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def learned(self) -> Plays:
        """The training events, in time order."""
        return self.plays if self.training.all() else self.plays[self.training]

    @cached_property
    def source(self) -> Codes:
        return self.trail[self.at - 1]

    @cached_property
    def target(self) -> Codes:
        """The first target."""
        return self.trail[self.at]

    @cached_property
    def publisher(self) -> Codes:
        return self.plays.videos.publisher[self.source]

    @cached_property
    def moment(self) -> Floats:
        """Each case may use the training events before this: all of them, where the model stands still."""
        return self.time if self.protocol == "stream" else np.full(len(self), np.inf)

    @property
    def by_lists(self) -> bool:
        """Whether a case is a move to another video, looked up in the published lists."""
        return self.protocol in ("stream", "time-split")

    @property
    def repeats(self) -> bool:
        """Whether a target may be the video just watched, as in papers' splits."""
        return self.protocol == "test-file"

    def history(self, case: int) -> Codes:
        return self.trail[max(self.start[case], self.at[case] - HISTORY_KEPT) : self.at[case]]

    def hits(self, lists: Codes) -> Mask:
        """Which places of each case's list hold one of its targets."""
        if self.protocol != "held-out":
            return lists == self.target[:, None]
        rows = zip(lists, self.at, self.stop, strict=True)
        return np.array([np.isin(row, self.trail[at:stop]) for row, at, stop in rows])


def along_stream(plays: Plays, first: int, max_gap: float) -> Trial:
    """Test, then train: from row `first` on, each move to another video is predicted before it is learned."""
    return _next_plays("stream", plays, np.ones(len(plays), bool), plays.trails(max_gap), first, max_gap)


def split_by_time(plays: Plays, first: int, max_gap: float) -> Trial:
    """The same cases, for a model that stops learning before the time of row `first`."""
    training = plays.time < (plays.time[first] if first < len(plays) else np.inf)
    return _next_plays("time-split", plays, training, plays.trails(max_gap), first, max_gap)


def with_test_file(plays: Plays, first: int, max_gap: float) -> Trial:
    """Rows from `first` on are the test file. Each prefix of a viewer's events there predicts the next."""
    training = np.arange(len(plays)) < first
    _require_unlearned(plays, first)
    trails = plays.trails(np.inf, repeats=True)
    return _next_plays("test-file", plays, training, trails, first, max_gap)


def hold_out_viewers(plays: Plays, max_gap: float, seed: int) -> Trial:
    """Some viewers are never learned from. Their first ten liked videos predict their other liked ones."""
    rows = np.flatnonzero((plays.viewer != NONE) & ~(plays.progress < LIKED_PROGRESS))
    pairs = plays.viewer[rows].astype(np.int64) * len(plays.videos) + plays.video[rows]
    rows = np.sort(rows[np.unique(pairs, return_index=True)[1]])
    rows = rows[np.argsort(plays.viewer[rows], kind="stable")]

    viewers, starts, likes = np.unique(plays.viewer[rows], return_index=True, return_counts=True)
    eligible = np.flatnonzero(likes > GIVEN)
    held = np.sort(np.random.default_rng(seed).permutation(eligible)[: round(HELD_OUT_SHARE * len(eligible))])
    start, time = starts[held], plays.time[rows]
    at = start + GIVEN
    return Trial(
        protocol="held-out",
        plays=plays,
        training=~np.isin(plays.viewer, viewers[held]),
        max_gap=max_gap,
        trail=plays.video[rows],
        start=start,
        at=at,
        stop=start + likes[held],
        viewer=viewers[held],
        time=time[at],
        gap=time[at] - time[at - 1],
    )


def _require_unlearned(plays: Plays, first: int) -> None:
    events = plays.time + 1j * (plays.viewer.astype(np.int64) // 2 * len(plays.videos) + plays.video)
    tested = events[first:][plays.viewer[first:] != NONE]
    shared = np.count_nonzero(np.isin(tested, events[:first]))
    if shared > CHANCE_OVERLAP * len(tested):
        raise LookAheadError(f"{shared:,} of the test file's events are in the training file too")


def _next_plays(
    protocol: Protocol, plays: Plays, training: Mask, trails: Trails, first: int, max_gap: float
) -> Trial:
    at = np.flatnonzero((trails.depth > 0) & (trails.rows >= first))
    at = at[np.argsort(trails.rows[at])]
    rows = trails.rows[at]
    return Trial(
        protocol=protocol,
        plays=plays,
        training=training,
        max_gap=max_gap,
        trail=plays.video[trails.rows],
        start=at - trails.depth[at],
        at=at,
        stop=at + 1,
        viewer=plays.viewer[rows],
        time=plays.time[rows],
        gap=trails.gap[at],
    )


def require_enough(trial: Trial, tick: float) -> None:
    """Refuse a trial whose figures would mean nothing."""
    viewers = len(np.unique(trial.viewer))
    if trial.protocol == "held-out":
        if viewers < MIN_VIEWERS:
            raise CowatchError(
                f"the log is too short to judge: holding out {MIN_VIEWERS} viewers takes "
                f"{MIN_VIEWERS / HELD_OUT_SHARE:.0f} who each liked more than {GIVEN} videos"
            )
    elif len(trial) < MIN_CASES or viewers < MIN_VIEWERS:
        raise CowatchError(
            f"the log is too short to judge: in its test part, {viewers:,} viewers go from one video to the "
            f"next {len(trial):,} times. A backtest needs {MIN_CASES} such cases from {MIN_VIEWERS} viewers"
        )
    if not len(trial.learned):
        raise CowatchError("the log is too short to judge: no event comes before the cases, to learn from")
    if (trial.learned.time[0] // tick + 1) * tick > trial.moment.max():
        raise CowatchError(
            f"the log is too short to judge: it ends before its first tick of {duration_text(tick)} does"
        )
