"""The twin of viewer_features.pyx: what a viewer's past says of a candidate, in natural units."""

from math import log, sqrt

import numpy as np

from tests.walker_ext.ranking.twin.audience import COUNTRIES, DEVICES
from tests.walker_ext.ranking.twin.stored import SLOW
from tests.walker_ext.ranking.twin.video_features import cosine

RECENCY = 0.7


class ViewerFeatures:
    def __init__(self, audience, stored, videos, profile, request):
        self._catalog, self._stored, self._videos = audience.catalog, stored, videos
        self._profile, self._request = profile, request
        self._history = [video for video, _ in profile.recent]

    def from_graph(self, video):
        """What the history's earlier videos add. One that is in it twice counts at its newer place."""
        videos, history = self._videos, self._history
        places = {each: history.index(each) for each in history}
        earlier = {each: RECENCY**back for each, back in places.items() if back}
        slow = {each: videos.mix(each, video)[SLOW] for each in earlier}
        vectors = [self._stored.learned("inputs", each) for each in history]
        mean = np.average(vectors, axis=0, weights=np.sqrt(RECENCY ** np.arange(len(history))))
        return {
            "resemblance": max(
                RECENCY**back * videos.resemblance(each, video) for each, back in places.items()
            ),
            "recent_mix": sum(weight * videos.mix(each, video).mean() for each, weight in earlier.items()),
            "flat_mix": sum(slow.values()),
            "second_mix": slow[history[1]] if earlier else 0,
            "best_mix": max(slow.values(), default=0),
            "linked_from": sum(video in videos.links(each) for each in earlier),
            "history_count": sum(earlier[each] * slow[each] * videos.mass(each)[SLOW] for each in earlier),
            "history_two_hop": sum(videos.two_hop(each, video) / n for n, each in enumerate(history[1:4], 2)),
            "history_affinity": mean @ self._stored.learned("outputs", video) / 2,
            "history_cosine": 2 * cosine(mean, self._stored.learned("inputs", video)),
        }

    def from_viewer(self, video):
        return self._of_history(video) | self._of_tastes(video) | self._of_tags(video) | self._of_past(video)

    def _of_history(self, video):
        recent, record = self._profile.recent, self._stored.video(video)
        earlier = [RECENCY**back for back, each in enumerate(self._history) if back and each == video]
        return {
            "own_plays": sum(times for each, times in recent if each == video),
            "own_recency": 2 * max(earlier, default=0),
            "is_last": 2 * (video == self._history[0]),
            "repeat_rate": record["repeats"] / (record["tally"]["views"][SLOW] + 5),
            "depth": len(recent) - 1,
            "returns": sum(times for _, times in recent) - len(set(self._history)),
            "newest_skipped": 1 - self._profile.newest_watched,
            "pause": self._profile.pause,
        }

    def _of_tastes(self, video):
        profile, videos, vector = self._profile, self._videos, self._stored.learned("inputs", video)
        tastes = [*self._history, *(each for each, _ in profile.sample)]
        cosines = np.array(
            [
                each != video and max(cosine(vector, self._stored.learned("inputs", each)), 0)
                for each in tastes
            ],
            float,
        )
        lasting = sum(share * videos.strong_link(each, video) for each, share in profile.sample)
        return {
            "audience_lift": [
                self._lift(video, 0, COUNTRIES, self._request.options.get("country")),
                self._lift(video, 1, DEVICES, self._request.options.get("device")),
            ],
            "lasting_mix": lasting * videos.credibility(video)[SLOW],
            "avoided_mix": sum(videos.strong_link(each, video) for each in profile.avoided),
            "nearest_cosine": 2 * cosines.max(),
            "taste_cosine": 4 * np.mean(cosines**3),
        }

    def _lift(self, video, facet, values, own):
        def share(plays, expected):
            return (plays.get(own, 0) + 10 * expected) / (sum(plays.values()) + 10)

        usual = share(self._stored.plays_by(facet, values), 0.1)
        return log(share(self._stored.plays_by(facet, values, video), usual) / usual) if own else 0

    def _of_tags(self, video):
        tags, plays, watched = (
            self._profile.tags_of(video),
            self._profile.tag_plays,
            self._profile.tag_watched,
        )
        if not tags or not plays:
            return {"tag_taste": 0, "tag_watch_ratio": 0}
        per_tag, usual_part = watched.total() / len(plays), (watched.total() + 1) / (plays.total() + 1)
        return {
            "tag_taste": np.mean([log((watched[tag] + 0.5) / (per_tag + 0.5)) for tag in tags]),
            "tag_watch_ratio": np.mean(
                [log((watched[tag] / usual_part + 3) / (plays[tag] + 3)) for tag in tags]
            ),
        }

    def _of_past(self, video):
        profile, series = self._profile, self._catalog[video].series
        outcome = profile.outcome_of(video)
        return {
            "is_due": 2 * (video in profile.due_in(series)),
            "is_begun": 2 * profile.has_begun(series),
            "finished_earlier": outcome == "finished" and video not in self._history,
            "left_halfway": outcome == "halfway",
            "bounced": outcome == "bounced",
            "ignored": sum(1 / sqrt(showing.place) for showing in profile.ignored(video)),
        }
