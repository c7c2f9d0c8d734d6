"""What a set of lists is worth, with intervals in which the viewer is the unit."""

import math
from typing import Self

import msgspec
import numpy as np

from stream_app.evaluation.protocols.plays import NONE, Codes, Floats, Mask, Plays, Rows
from stream_app.evaluation.protocols.split import Split
from stream_app.intervals import Estimate, ratio_of_sums

MEASURES = {
    "hit_rate": "hit rate",
    "mrr": "MRR",
    "ndcg": "NDCG",
    "recall": "recall",
    "precision": "precision",
    "coverage": "coverage",
    "novelty": "novelty",
    "popularity_bias": "popularity bias",
}
DEFINITIONS = {
    "hit_rate": "The share of cases in which the list held what the viewer watched next. Higher is better.",
    "mrr": "Mean reciprocal rank. A case counts 1 if that video was first in the list, 1/2 if second, "
    "and so on, and 0 if it was absent. Higher is better.",
    "ndcg": "Normalised discounted cumulative gain. Like MRR, but a video in place n counts 1 / log₂(n + 1), "
    "and the sum is a share of the best possible.",
    "recall": "The share of the videos watched next that the list held. With one, it is the hit rate.",
    "precision": "The share of the list's places that held a video watched next.",
    "coverage": "The share of the publishers' videos that were in at least one list.",
    "novelty": "How rare the listed videos are: the mean of minus log₂ of a video's share of views.",
    "popularity_bias": "The share of listed videos that are from the most watched tenth, less that share of "
    "what viewers chose. 0 mirrors the audience.",
}
POPULAR_SHARE = 0.1  # of a publisher's played videos, the most watched first


class Figure(msgspec.Struct, frozen=True):
    """A value and its 95% interval. Each is None where too few viewers define it."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, estimate: Estimate, floor: float = 0.0, ceiling: float = 1.0) -> Self:
        numbers = np.clip([estimate.value, *estimate.interval()], floor, ceiling).tolist()
        return cls(*(None if math.isnan(number) else number for number in numbers))

    @property
    def margin(self) -> float | None:
        """From the value to the farther end of the interval."""
        if self.value is None or self.low is None or self.high is None:
            return None
        return max(self.value - self.low, self.high - self.value)


class CaseGroup:
    """Some of a split's cases."""

    def __init__(self, split: Split, cases: Rows) -> None:
        self.cases = cases
        viewers, self.owner = np.unique(split.viewer[cases], return_inverse=True)
        self.viewers = len(viewers)
        self.videos = np.count_nonzero(np.isin(split.plays.videos.publisher, split.publisher[cases]))

    def mean(self, values: Floats) -> Estimate:
        """Of one value for each case of the split, leaving out NaNs."""
        values = values[self.cases]
        known = ~np.isnan(values)
        totals = np.bincount(self.owner, np.where(known, values, 0))
        return ratio_of_sums(totals, np.bincount(self.owner, known))

    def coverage(self, lists: Codes) -> Estimate:
        """The share of these publishers' videos that are shown, with a jackknife over viewers."""
        shown = lists[self.cases]
        listed = shown != NONE
        videos, owners = shown[listed], np.repeat(self.owner, listed.sum(axis=1))
        someone = np.full(videos.max(initial=0) + 1, NONE)
        someone[videos] = owners
        covered = np.count_nonzero(someone != NONE)
        someone[videos[someone[videos] != owners]] = NONE
        # Without a viewer, the videos that only they were shown would be lost.
        lost = np.bincount(someone[someone != NONE], minlength=self.viewers)
        pseudo_values = covered + (self.viewers - 1) * (lost - lost.mean())
        return ratio_of_sums(pseudo_values, np.full(self.viewers, self.videos))._replace(
            value=covered / self.videos
        )


class Scorer:
    """Scores lists, [cases, k], on one split."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self.everyone = CaseGroup(split, np.arange(len(split)))
        self.popular, self._surprise = _popularity(split.plays)
        running = np.r_[0, np.cumsum(self.popular[split.trail])]
        self._popular_targets = (running[split.stop] - running[split.at]) / (split.stop - split.at)

    def ndcg(self, lists: Codes) -> Floats:
        return self._ndcg(self.split.hits(lists))

    def by_case(self, lists: Codes) -> dict[str, Floats]:
        """Every measure but coverage, which no single case has."""
        hits, listed = self.split.hits(lists), lists != NONE
        found = hits.sum(axis=1)
        length = np.where(listed.any(axis=1), listed.sum(axis=1), np.nan)
        return {
            "hit_rate": np.minimum(found, 1.0),
            "mrr": np.minimum(found, 1.0) / (hits.argmax(axis=1) + 1),
            "ndcg": self._ndcg(hits),
            "recall": found / (self.split.stop - self.split.at),
            "precision": found / lists.shape[1],
            "novelty": self._surprise[lists].sum(axis=1, where=listed) / length,
            "popularity_bias": (self.popular[lists] & listed).sum(axis=1) / length - self._popular_targets,
        }

    def figures(self, lists: Codes, groups: list[CaseGroup]) -> list[dict[str, Figure]]:
        values = self.by_case(lists)
        bounds = {"novelty": (0.0, math.inf), "popularity_bias": (-1.0, 1.0)}
        return [
            {
                name: Figure.of(
                    group.coverage(lists) if name == "coverage" else group.mean(values[name]),
                    *bounds.get(name, ()),
                )
                for name in MEASURES
            }
            for group in groups
        ]

    def _ndcg(self, hits: Mask) -> Floats:
        gain = 1 / np.log2(np.arange(hits.shape[1]) + 2)
        possible = np.minimum(self.split.stop - self.split.at, len(gain))
        return hits @ gain / np.cumsum(gain)[possible - 1]


def _popularity(plays: Plays) -> tuple[Mask, Floats]:
    """Which videos are popular, and each one's surprise in bits, over the whole log: no model sees this."""
    publisher = plays.videos.publisher
    views = np.bincount(plays.video[plays.views], minlength=len(publisher))
    sizes = np.bincount(publisher)
    place = np.argsort(np.lexsort((-views, publisher))) - (np.cumsum(sizes) - sizes)[publisher]
    share = (views + 1) / np.bincount(publisher, views + 1)[publisher]
    return place < POPULAR_SHARE * np.bincount(publisher, views > 0)[publisher], -np.log2(share)
