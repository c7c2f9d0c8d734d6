"""Which video's list each case looks up, and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.evaluation.protocols.plays import NONE, Codes, Floats
from stream_app.evaluation.protocols.split import GIVEN, Split

FUSION_DEPTH = 100  # places read from each of a held-out viewer's ten lists
FUSION_OFFSET = 5  # a list's vote for a video is 1 / (this + its place); about as good as summing counts


@dataclass(frozen=True)
class Queries:
    """A case looks up the list of the video just watched. A held-out viewer looks up those of all ten."""

    video: Codes
    moment: Floats  # never decreases
    depth: int  # places wanted of each list
    k: int
    per_case: int

    @classmethod
    def of(cls, split: Split, k: int) -> Self:
        if split.protocol != "held-out":
            return cls(split.source, split.moment, k, k, 1)
        given = split.trail[split.start[:, None] + np.arange(GIVEN)].ravel()
        return cls(given, np.repeat(split.moment, GIVEN), max(FUSION_DEPTH, k + GIVEN), k, GIVEN)

    def __len__(self) -> int:
        return len(self.video)

    def combine(self, found: Codes) -> Codes:
        """From [queries, depth] to [cases, k]. Several lists are fused, without the videos looked up."""
        if self.per_case == 1:
            return found
        votes = np.tile(1 / (FUSION_OFFSET + np.arange(1, self.depth + 1)), self.per_case)
        queried = self.video.reshape(-1, self.per_case)
        lists = np.full((len(queried), self.k), NONE, np.int32)
        for case, named in enumerate(found.reshape(len(queried), -1)):
            fresh = (named != NONE) & ~np.isin(named, queried[case])
            videos, places = np.unique(named[fresh], return_inverse=True)
            best = videos[np.argsort(-np.bincount(places, votes[fresh]), kind="stable")[: self.k]]
            lists[case, : len(best)] = best
        return lists
