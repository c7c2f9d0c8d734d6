"""The cases of a backtest, and what may be learned before each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.protocols.plays import Codes, Floats, Mask, Plays, Rows

Protocol = Literal["stream", "time-split", "test-file", "held-out"]

GIVEN = 10  # liked videos that a held-out viewer shows
HISTORY_KEPT = 100  # plays handed to a recommender; keeps a bot's trail from costing its square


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

    def history(self, case: int) -> Codes:
        return self.trail[max(self.start[case], self.at[case] - HISTORY_KEPT) : self.at[case]]

    def hits(self, lists: Codes) -> Mask:
        """Which places of each case's list hold one of its targets."""
        if self.protocol != "held-out":
            return lists == self.target[:, None]
        rows = zip(lists, self.at, self.stop, strict=True)
        return np.array([np.isin(row, self.trail[at:stop]) for row, at, stop in rows])
