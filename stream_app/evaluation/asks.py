"""Which video's list each case looks up, and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.evaluation.plays import NONE, Codes, Floats
from stream_app.evaluation.trial import GIVEN, Trial

FUSION_DEPTH = 100  # places read from each of a held-out viewer's ten lists
FUSION_OFFSET = 5  # a list's vote for a video is 1 / (this + its place); about as good as summing counts


@dataclass(frozen=True)
class Asks:
    """A case asks for the list of the video just watched; a held-out viewer, for those of all ten."""

    video: Codes
    moment: Floats  # never decreases
    depth: int  # places wanted of each list
    k: int
    per_case: int

    @classmethod
    def of(cls, trial: Trial, k: int) -> Self:
        if trial.protocol != "held-out":
            return cls(trial.source, trial.moment, k, k, 1)
        given = trial.trail[trial.start[:, None] + np.arange(GIVEN)].ravel()
        return cls(given, np.repeat(trial.moment, GIVEN), max(FUSION_DEPTH, k + GIVEN), k, GIVEN)

    def __len__(self) -> int:
        return len(self.video)

    def combine(self, answers: Codes) -> Codes:
        """From [asks, depth] to [cases, k]. Several lists are fused, without the videos asked about."""
        if self.per_case == 1:
            return answers
        votes = np.tile(1 / (FUSION_OFFSET + np.arange(1, self.depth + 1)), self.per_case)
        asked = self.video.reshape(-1, self.per_case)
        lists = np.full((len(asked), self.k), NONE, np.int32)
        for case, named in enumerate(answers.reshape(len(asked), -1)):
            fresh = (named != NONE) & ~np.isin(named, asked[case])
            videos, places = np.unique(named[fresh], return_inverse=True)
            best = videos[np.argsort(-np.bincount(places, votes[fresh]), kind="stable")[: self.k]]
            lists[case, : len(best)] = best
        return lists
