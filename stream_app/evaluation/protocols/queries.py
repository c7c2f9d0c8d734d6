"""Which video's list each case looks up, and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.evaluation.protocols.plays import NONE, Codes, Floats
from stream_app.evaluation.protocols.split import GIVEN, Split, VideoRanges

DEEP_LIST = 100  # places read from a list that is fused with others, or loses a whole history
FUSION_OFFSET = 5  # a list's vote for a video is 1 / (this + its place); about as good as summing counts


@dataclass(frozen=True)
class Queries:
    """A case looks up the list of the video just watched. A held-out viewer looks up those of all ten."""

    video: Codes
    moment: Floats  # never decreases
    depth: int  # places wanted of each list
    k: int
    per_case: int
    exclusions: VideoRanges  # of each case

    @classmethod
    def of(cls, split: Split, k: int) -> Self:
        if split.protocol != "held-out":
            depth = k + DEEP_LIST * split.excludes_watched
            return cls(split.source, split.moment, depth, k, 1, split.exclusions)
        given = split.trail[split.start[:, None] + np.arange(GIVEN)].ravel()
        return cls(
            given, np.repeat(split.moment, GIVEN), max(DEEP_LIST, k + GIVEN), k, GIVEN, split.exclusions
        )

    def __len__(self) -> int:
        return len(self.video)

    def combine(self, found: Codes) -> Codes:
        """From [queries, depth] to [cases, k]. A case's lists are fused, without its exclusions."""
        if self.depth == self.k:
            return found
        votes = np.tile(1 / (FUSION_OFFSET + np.arange(1, self.depth + 1)), self.per_case)
        cases = len(self) // self.per_case
        lists = np.full((cases, self.k), NONE, np.int32)
        for case, named in enumerate(found.reshape(cases, -1)):
            fresh = (named != NONE) & ~np.isin(named, self.exclusions.of(case))
            videos, places = np.unique(named[fresh], return_inverse=True)
            best = videos[np.argsort(-np.bincount(places, votes[fresh]), kind="stable")[: self.k]]
            lists[case, : len(best)] = best
        return lists
