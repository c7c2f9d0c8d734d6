"""The cases of a backtest, and what may be learned before each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.protocols.plays import Codes, Floats, Mask, Plays, Rows

Protocol = Literal["stream", "time-split", "test-file", "held-out", "leave-one-out"]

GIVEN = 10  # liked videos that a held-out viewer shows
HISTORY_KEPT = 100  # plays handed to a recommender; keeps a bot's trail from costing its square
WHOLE_HISTORY = 10_000  # likewise where a viewer has only one case


class VideoRanges(NamedTuple):
    """Some videos for each case: case i has `videos[start[i]:stop[i]]`."""

    videos: Codes
    start: Rows
    stop: Rows

    @classmethod
    def empty(cls, cases: int) -> "VideoRanges":
        return cls(np.empty(0, np.int32), np.zeros(cases, np.intp), np.zeros(cases, np.intp))

    def of(self, case: int) -> Codes:
        return self.videos[self.start[case] : self.stop[case]]

    def only(self, cases: Rows) -> "VideoRanges":
        return VideoRanges(self.videos, self.start[cases], self.stop[cases])

    def last(self, count: int) -> "VideoRanges":
        return VideoRanges(self.videos, np.maximum(self.start, self.stop - count), self.stop)


class LookAheadError(CowatchError):
    """A recommender knew something before it happened, so its figures would be false."""


@dataclass(frozen=True)
class Split:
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

    @property
    def excludes_watched(self) -> bool:
        """Whether no target is in its history, so that every model must leave the history out."""
        return self.protocol in ("held-out", "leave-one-out")

    @cached_property
    def histories(self) -> VideoRanges:
        """What a model that reads histories is given, oldest first."""
        kept = WHOLE_HISTORY if self.excludes_watched else HISTORY_KEPT
        return VideoRanges(self.trail, self.start, self.at).last(kept)

    @cached_property
    def exclusions(self) -> VideoRanges:
        """What cannot be a target, and so is in no model's list."""
        return self.histories if self.excludes_watched else self.histories.last(0 if self.repeats else 1)

    def history(self, case: int) -> Codes:
        return self.histories.of(case)

    def cutoffs(self, tick: float) -> Floats:
        """A model that is refreshed at every tick knows, at each case, the training events before this."""
        return np.floor(self.moment / tick) * tick

    def hits(self, lists: Codes) -> Mask:
        """Which places of each case's list hold one of its targets."""
        if self.protocol != "held-out":
            return lists == self.target[:, None]
        rows = zip(lists, self.at, self.stop, strict=True)
        return np.array([np.isin(row, self.trail[at:stop]) for row, at, stop in rows])
