"""All that a ranker sees of its candidates: the evidence, the prior that weighs it, and the scaling."""

from dataclasses import dataclass, field
from math import log, log1p

import numpy as np

from tests.walker_ext.ranking.twin.profile import Profile
from tests.walker_ext.ranking.twin.stored import SLOW, Stored
from tests.walker_ext.ranking.twin.video_features import VideoFeatures
from tests.walker_ext.ranking.twin.viewer_features import ViewerFeatures

# A trained ranker gets gain * log(1 + value / unit) of these, and the others as they are.
_SCALED = {
    (0.5, 1): "count linked_from history_count own_plays",
    (0.005, 1): "mix onward recent_mix flat_mix second_mix best_mix avoided_mix",
    (0.003, 1): "view_share arrival_share",
    (0.001, 1): "evidence two_hop history_two_hop lasting_mix",
    (0.1, 1): "resemblance entry_rate",
    (3600, 0.25): "age idle source_age",
    (1, 1): "depth returns ignored",
    (10, 0.5): "mass",
    (1, 0.5): "views",
    (0.05, 1): "repeat_rate",
}
_UNITS_AND_GAINS = {name: scaling for scaling, names in _SCALED.items() for name in names.split()}


@dataclass
class Request:
    kind: str  # "up_next" or "recommend"
    videos: list[str]
    viewer: str | None = None
    options: dict = field(default_factory=dict)

    @property
    def is_personal(self):
        return self.kind == "recommend" or self.viewer is not None


class Twin:
    def __init__(self, audience):
        self._audience = audience
        self.stored = Stored(audience.engine)
        self._videos = VideoFeatures(audience, self.stored)

    def features(self, request, candidates):
        """For each candidate, its numbers by the names in FEATURE_NAMES."""
        if request.is_personal:
            source, rows = self._for_viewer(request, candidates)
        else:
            source = request.videos[0]
            rows = [self._videos.of(source, video) for video in candidates]
        best_onward = max(row["onward"] for row in rows)
        for row in rows:
            row["evidence"] = _evidence(row, self._videos.mass(source)[SLOW])
            row["prior"] = _prior(row, best_onward, self.stored.raises_watch_time)
        if self.stored.is_trained(request.is_personal):
            rows = [{name: _scaled(name, value) for name, value in row.items()} for row in rows]
        return [dict(_numbers(row)) for row in rows]

    def _for_viewer(self, request, candidates):
        """The newest video of the history, and the candidates' evidence."""
        profile = Profile(self._audience, self.stored.clock, request)
        viewer = ViewerFeatures(self._audience, self.stored, self._videos, profile, request)
        history, rows = [video for video, _ in profile.recent], []
        for video in candidates:
            row = self._videos.of(history[0], video) | viewer.from_graph(video)
            rows.append((_without_own_traces(row) if video in history else row) | viewer.from_viewer(video))
        return history[0], rows


def _without_own_traces(row):
    """Of a video in the history, a ranker sees only the slow counts that one viewer hardly moves."""
    blank = {name: np.zeros(np.shape(value)) for name, value in row.items()}
    blank["view_share"][SLOW], blank["mass"][SLOW] = row["view_share"][SLOW], row["mass"][SLOW]
    return blank | {"views": row["views"]}


def _evidence(row, mass):
    trust_in_metadata = 0.01 + 0.05 * 10 / (mass + 10)
    popularity = row["view_share"][:3].mean() + row["arrival_share"][:3].mean()
    return row["mix"].mean() + row["two_hop"] / 4 + trust_in_metadata * row["resemblance"] + popularity / 40


def _prior(row, best_onward, raises_watch_time):
    onward, other = row["onward"], max(row["evidence"] - row["onward"], 0)
    cap = (onward + best_onward) / 4 if best_onward else 1
    chance = onward + other * cap / (other + cap)
    odds = 5 + row["click_ratio"] + raises_watch_time * row["link_watch_ratio"]
    if "depth" in row:
        chance += (row["recent_mix"] + row["lasting_mix"]) / 2 + row["own_plays"] / 100 + row["is_due"] / 4
        odds += sum(row["audience_lift"]) - 3 * row["bounced"]
        odds -= 0.5 * log1p(20 * row["avoided_mix"]) + 0.2 * log1p(row["ignored"])
    return log(chance + 1e-6) + odds


def _scaled(name, value):
    if name not in _UNITS_AND_GAINS:
        return value
    unit, gain = _UNITS_AND_GAINS[name]
    return gain * np.log1p(np.divide(value, unit))


def _numbers(row):
    for name, value in row.items():
        if np.ndim(value):
            yield from ((f"{name}[{place}]", float(number)) for place, number in enumerate(value))
        else:
            yield name, float(value)
