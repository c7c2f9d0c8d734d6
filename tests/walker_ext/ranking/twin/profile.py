"""The twin of profile.pyx: what a viewer's events and a request's own history say of the viewer."""

from collections import Counter
from itertools import groupby
from math import sqrt
from typing import NamedTuple

import numpy as np

from tests.engine.plays import HOUR, MINUTE
from tests.walker_ext.ranking.twin.audience import Viewer

RECENT = 12


class Visit(NamedTuple):
    video: str | None  # None for one that the model does not know
    times: int
    watched: float
    outcome: str  # "finished", "halfway", "bounced" or "playing"
    time: float


class Profile:
    """Every list here is newest first."""

    def __init__(self, audience, clock, request):
        self._audience, self._clock = audience, clock
        self._viewer = audience.viewers.get(request.viewer, Viewer())
        self._is_for_video = request.kind == "up_next"
        verdicts = [*self._viewer.verdicts.items()][::-1]
        self._liked = [video for video, verdict in verdicts if verdict == "like"]
        self._disliked = [video for video, verdict in verdicts if verdict == "dislike"]
        self._visits = self._read_visits(request.videos)
        self._known = [visit for visit in self._visits if visit.video]
        welcome = [visit for visit in self._known if self._is_source(visit) or not self._turned_away(visit)]
        runs = groupby(welcome, lambda visit: visit.video)
        self.recent = [(video, min(sum(each.times for each in run), 4)) for video, run in runs][:RECENT]
        gap = max(clock - welcome[0].time, 30 * MINUTE)
        self.pause = 0 if self._is_for_video else 1 - sqrt(30 * MINUTE / gap)
        self.newest_watched = next(
            self._watched(each) for each in self._known if each.video == self.recent[0][0]
        )
        bounced = [visit.video for visit in self._visits[:RECENT] if visit.outcome == "bounced"]
        self.avoided = [*self._disliked, *bounced][:4]
        self.sample = self._draw_sample()
        self.tag_plays, self.tag_watched = self._count_tags()

    def tags_of(self, video):
        return self._audience.catalog[video].tags[:4]

    def outcome_of(self, video):
        """Finished if it ever was, and else how its latest play ended."""
        outcomes = [visit.outcome for visit in self._known if visit.video == video]
        return "finished" if "finished" in outcomes else next(iter(outcomes), None)

    def has_begun(self, series):
        return any(
            visit.watched >= 0.5 or (self._is_source(visit) and visit.outcome != "bounced")
            for visit in self._episodes(series)
            if visit.video not in self._disliked
        )

    def due_in(self, series):
        """The episode to go on with, and before it any that the viewer tried and left at once."""
        visits = self._episodes(series)
        for visit in visits:
            if visit.video in self._disliked:
                return
            if visit.outcome == "bounced":
                continue
            is_open = visit is visits[0] or self.outcome_of(visit.video) == "halfway"
            if visit.outcome != "finished" and is_open and not self._is_source(visit):
                yield visit.video
                return
            following = self._audience.next_episode(visit.video)
            watches_again = visit is visits[0] and any(
                each.video == visit.video and each.outcome == "finished" for each in visits[1:]
            )
            if following and (watches_again or self.outcome_of(following) != "finished"):
                yield following
                if self.outcome_of(following) != "bounced":
                    return

    def ignored(self, video):
        """Its showings, of the viewer's last 120, that no play of it followed within the hour."""
        starts = [play.start for play in self._viewer.plays if play.video == video]
        return [
            showing
            for showing in self._viewer.showings[-120:]
            if showing.video == video and not any(0 <= start - showing.time <= HOUR for start in starts)
        ]

    def _read_visits(self, named):
        plays = self._viewer.plays[::-1]
        if self._is_for_video and plays and plays[0].video == named[0]:
            named = []  # the viewer's own play of it says more
        catalog = self._audience.catalog
        visits = [
            Visit(each if each in catalog else None, 1, 1, "finished", self._clock) for each in named[::-1]
        ]
        return visits + [self._judge(play, is_newest=not named and play is plays[0]) for play in plays]

    def _judge(self, play, is_newest):
        watched = 1 if play.progress is None else play.progress
        may_go_on = watched == 0 or (self._is_for_video and play.end > play.start)
        if watched >= 0.9:
            outcome = "finished"
        elif watched >= 0.2 or watched * (self._audience.catalog[play.video].duration or 0) > 5 * MINUTE:
            outcome = "halfway"
        elif is_newest and may_go_on and self._clock - play.end < 2 * MINUTE:
            outcome, watched = "playing", 0.5
        else:
            outcome = "bounced"
        return Visit(play.video, play.times, watched, outcome, play.end)

    def _is_source(self, visit):
        return self._is_for_video and visit is self._visits[0]

    def _turned_away(self, visit):
        return visit.outcome == "bounced" or visit.video in self._disliked

    def _watched(self, visit):
        return 0 if visit.video in self._disliked else visit.watched

    def _episodes(self, series):
        return [
            visit for visit in self._known if series and self._audience.catalog[visit.video].series == series
        ]

    def _draw_sample(self):
        """(video, share) for up to 32 videos: the latest likes, and older plays at even steps."""
        sample = [(video, 3) for video in self._liked[:8]]
        worthy = [at for at, visit in enumerate(self._known) if self._watched(visit) >= 0.2]
        older = self._known[worthy[RECENT - 1] + 1 :] if len(worthy) >= RECENT else []
        # In single precision, as a rounding decides which of two plays is taken.
        step, credit = np.float32((32 - len(sample)) / max(len(self._visits) - RECENT, 1)), np.float32(1)
        for visit in older:
            credit += step
            if credit >= 1 and self._watched(visit) >= 0.2 and len(sample) < 32:
                credit -= 1
                sample.append((visit.video, visit.watched))
        total = sum(weight for _, weight in sample)
        return [(video, weight / total) for video, weight in sample]

    def _count_tags(self):
        """By tag, the plays and the sum of their parts watched. A verdict is worth three plays."""
        evidence = [(video, 3, 1) for video in self._liked] + [(video, 3, 0) for video in self._disliked]
        evidence += [
            (each.video, 0.99**back, self._watched(each)) for back, each in enumerate(self._known[:256])
        ]
        plays, watched = Counter(), Counter()
        for video, weight, part in evidence:
            for tag in self.tags_of(video):
                plays[tag] += weight
                watched[tag] += weight * part
        return plays, watched
