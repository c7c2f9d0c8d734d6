"""The twin of features.pyx: the evidence for a candidate after a video, in natural units."""

from functools import cache
from math import log

import numpy as np

from tests.engine.plays import DAY
from tests.walker_ext.ranking.twin.stored import DAILY, FORTNIGHTLY, SLOW
from walker_ext.state.tables import VideoRow

CHANNEL_WEIGHTS = np.array([1, 0.5, 0.5, 0.3])  # next, before, later, earlier
ONWARD_WEIGHTS = np.array([1, 0, 0.25, 0])


def cosine(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1)


class VideoFeatures:
    def __init__(self, audience, stored):
        self._audience, self._stored = audience, stored
        self.links, self.mass, self.credibility = map(cache, (stored.links, self._mass, self._credibility))

    def of(self, source, video):
        return self._of_link(source, video) | self._of_plays(video) | self._of_records(source, video)

    def counts(self, source, video):
        """By half-life and channel, as far as the video's viewers are credible."""
        return self.links(source).get(video, np.zeros((3, 4))) * self.credibility(video)[:3, None]

    def mix(self, source, video, weights=CHANNEL_WEIGHTS):
        """By half-life, the link's part of its row."""
        return self.counts(source, video) @ weights / (self.mass(source) + 10)

    def strong_link(self, source, video):
        return float(self._stored.row(source, VideoRow.TOP).get(video, 0))

    def two_hop(self, source, video):
        between = self._stored.row(source, VideoRow.TOP)
        return sum(self.strong_link(source, each) * self.strong_link(each, video) for each in between)

    def resemblance(self, source, video):
        return float(self._stored.row(source, VideoRow.ALIKE).get(video, 0))

    def _mass(self, source):
        return sum((counts @ CHANNEL_WEIGHTS for counts in self.links(source).values()), np.zeros(3))

    def _credibility(self, video):
        """By half-life: 1 while its share of established viewers is a quarter of the usual one, or more."""
        publisher, record = self._stored.publisher, self._stored.video(video)
        usual = publisher["established"]["views"] / (publisher["tally"]["views"] + 10)
        views = record["tally"]["views"] * self._stored.left_of(record)
        established = np.maximum(views - record["newcomers"] * self._stored.left_of(record), 0)
        expected = views * max(usual[DAILY], usual[FORTNIGHTLY]) / 4
        return (established + 0.5) / np.maximum(expected, established + 0.5)

    def _of_link(self, source, video):
        stored = self._stored
        vector = stored.learned("inputs", source)
        ratio = self._watch_ratio(stored.video(video)["outcomes"], 1, 4)
        after_source = stored.row(source, VideoRow.LINK_OUTCOMES).get(video, {"plays": 0, "watched": 0})
        return {
            "count": self.counts(source, video).ravel(),
            "mix": self.mix(source, video),
            "mass": self.mass(source),
            "onward": self.mix(source, video, ONWARD_WEIGHTS).mean(),
            "two_hop": self.two_hop(source, video),
            "resemblance": self.resemblance(source, video),
            "source_age": self._age(source),
            "affinity": vector @ stored.learned("outputs", video) / 2,
            "cosine": 2 * cosine(vector, stored.learned("inputs", video)),
            "watch_ratio": log(ratio),
            "link_watch_ratio": log(self._watch_ratio(after_source, ratio, 8)),
        }

    def _of_plays(self, video):
        stored, record = self._stored, self._stored.video(video)
        views, arrivals = record["tally"]["views"][SLOW], record["tally"]["arrivals"][SLOW]
        shown, all_shown = record["exposure"], stored.publisher["exposure"]
        expected_clicks = shown["attention"] * all_shown["clicks"] / (all_shown["attention"] + 1)
        return {
            "view_share": self._share("views", video),
            "arrival_share": self._share("arrivals", video),
            "age": self._age(video),
            "idle": stored.clock - record["id"]["latest"],
            "views": views * self.credibility(video)[SLOW],
            "entry_rate": max(views - arrivals, 0) / (views + 5),
            "sampling_bias": stored.learned("biases", video) / 2,
            "click_ratio": log((shown["clicks"] + 3) / (expected_clicks + 3)),
        }

    def _of_records(self, source, video):
        record = self._audience.catalog[video]
        days = max(self._stored.clock - record.published_at, 0) / DAY
        usual_duration = self._stored.publisher["usual_duration"]
        return {
            "duration": log(record.duration / usual_duration) if record.duration else 0,
            "release_age": 0.5**days,
            "is_following_episode": 2 * (video == self._audience.next_episode(source)),
            "is_later_episode": bool(record.series) and record.episode > 1,
        }

    def _share(self, count, video):
        own, everyones = (
            record["tally"][count] * self._stored.left_of(record)
            for record in (self._stored.video(video), self._stored.publisher)
        )
        return self.credibility(video) * own / (everyones + 10)

    def _age(self, video):
        first_play = self._stored.video(video)["born"]
        return self._stored.clock - first_play if first_play else 0

    def _watch_ratio(self, outcomes, expected, plays_of_belief):
        everyones = self._stored.publisher["outcomes"]
        usual = (everyones["watched"] + 1) / (everyones["plays"] + 2)
        return (outcomes["watched"] / usual + plays_of_belief * expected) / (
            outcomes["plays"] + plays_of_belief
        )
