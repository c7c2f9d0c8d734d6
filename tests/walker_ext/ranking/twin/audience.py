"""A generated site with all that a feature can read, and the record of what each viewer did there."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from stream_app.engine import Engine
from stream_app.events import CatalogRecord
from stream_app.recommender import Recommender
from stream_app.settings import Settings
from tests.engine.plays import DAY, HOUR, MINUTE, START

TAGS = ["baking", "boats", "chess", "gardens", "history", "jazz", "space"]
COUNTRIES, DEVICES = ["DE", "FR", "US"], ["phone", "tv"]
END = START + 6 * DAY
PROMOTED = "f3"  # by a crowd of newcomers, some hours before the end


class Play(NamedTuple):
    video: str
    start: float
    end: float  # its last heartbeat or repeat
    progress: float | None
    times: int


class Showing(NamedTuple):
    video: str
    time: float
    place: int


@dataclass
class Viewer:
    """All oldest first."""

    context: dict = field(default_factory=dict)
    plays: list[Play] = field(default_factory=list)
    showings: list[Showing] = field(default_factory=list)
    verdicts: dict[str, str] = field(default_factory=dict)  # "like" or "dislike", by video


def catalogue(draw):
    def record(video, **fields):
        tags = draw.sample(TAGS, draw.choice([0, 1, 2, 2, 5]))
        return CatalogRecord(
            video_id=video,
            title=" ".join(["All about", *tags]),
            tags=tuple(tags),
            duration=draw.choice([None, 90, 600, 1500, 5400]),
            published_at=END - DAY * draw.choice([0.25, 2, 7, 40, 400]),
            **fields,
        )

    episodes = [
        record(f"{show}{n}", series=show, season=1, episode=n) for show in "abcd" for n in range(1, 7)
    ]
    return {each.video_id: each for each in [*episodes, *(record(f"f{n}") for n in range(50))]}


class Audience:
    """`regulars` viewers come `visits` times each. The others, who are always there, have names."""

    def __init__(self, seed, regulars, visits, **settings):
        self._draw, self._events = random.Random(seed), []
        self.catalog, self.viewers = catalogue(self._draw), defaultdict(Viewer)
        self._watched = [*self.catalog][:-4]  # nobody plays the last few
        for number in range(regulars):
            self._browse(f"regular{number}", visits)
        self._browse("devoted", 16)
        self._add_newcomers()
        self._add_rare_habits()
        self.engine = Engine(msgspec.convert(settings, Settings))
        self.model = Recommender(self.engine)
        self.model.observe(self._events, catalog=[*self.catalog.values()], now=END + HOUR)

    def next_episode(self, video):
        record = self.catalog[video]
        following = record.series and f"{record.series}{record.episode + 1}"
        return following if following in self.catalog else None

    def _browse(self, name, visits):
        draw, viewer = self._draw, self.viewers[name]
        viewer.context = {"country": draw.choice(COUNTRIES), "device": draw.choice(DEVICES)}
        for hour in sorted(draw.sample(range(0, 6 * 24, 2), visits)):
            time = START + hour * HOUR + draw.randrange(HOUR)
            for _ in range(draw.randint(3, 6)):
                video = self._choose(viewer.plays[-1].video if viewer.plays else None)
                if draw.random() < 0.15:
                    self._show(name, time - 5, {video, *draw.sample(self._watched, 5)})
                progress = draw.choice([None, None, 1, 1, 0.95, 0.9, 0.6, 0.3, 0.2, 0.1, 0.04])
                self._play(name, video, time, progress, autoplay=draw.random() < 0.2)
                if draw.random() < 0.1:
                    self._judge(name, video, time + 10, draw.choice(["like", "like", "dislike"]))
                time += draw.randrange(MINUTE, 10 * MINUTE)

    def _choose(self, last):
        """The next episode, a neighbour in the catalogue, or any video. Never the same again."""
        draw, videos = self._draw, self._watched
        if last and self.next_episode(last) and draw.random() < 0.5:
            return self.next_episode(last)
        if last and draw.random() < 0.5:
            return videos[(videos.index(last) + draw.randint(1, 3)) % len(videos)]
        return draw.choice([video for video in videos if video != last])

    def _add_newcomers(self):
        for number in range(25):
            self._play(f"crowd{number}", "f0", END - 3 * HOUR + number)
            self._play(f"crowd{number}", PROMOTED, END - 3 * HOUR + number + 30)
            self._play(f"rush{number}", "f1", END - 2 * MINUTE + number)

    def _add_rare_habits(self):
        def watch(name, *plays):
            for back, (video, progress) in enumerate(plays, -len(plays)):
                self._play(name, video, END + back * 20 * MINUTE, progress)

        watch("rewatcher", ("a1", 1), ("a2", 1), ("a3", 1), ("f0", 1), ("a1", 1))
        watch("quitter", ("b1", 1), ("b2", 1), ("b3", 0.01), ("c1", 1), ("c2", 1), ("d1", 0.4), ("f8", 0.01))
        self._judge("quitter", "c2", END - 5, "like")
        self._judge("quitter", "c2", END - 4, "dislike")
        watch("beginner", ("f0", 1), ("f5", 1))
        self._play("beginner", "b1", END - 20, 0)
        watch("watcher", ("f0", 1), ("f6", 1))
        self._play("watcher", "c1", END - 40, 0.03, heartbeats=[0.01, 0.02])
        watch("repeater", ("f0", 1))
        self._play("repeater", "f9", END - 10 * MINUTE, times=6)
        self._play("repeater", "f4", END - 8 * MINUTE, 0.01)
        self._play("repeater", "f10", END - 5 * MINUTE, times=2)
        watch("browser", ("f0", 1), ("f2", 1))
        for number in range(25):
            self._show(
                "browser", END - 25 * 2 * HOUR + number * 2 * HOUR, self._draw.sample(self._watched, 6)
            )
        for number in range(11):
            self._judge("browser", f"f{20 + number}", END - 30 + number, "like")

    def _play(self, name, video, time, progress=None, *, heartbeats=(), times=1, autoplay=False):
        reports = [*heartbeats, progress] * times
        for number, reported in enumerate(reports):
            self._send(name, time + 10 * number, video_id=video, progress=reported, autoplay=autoplay)
        self.viewers[name].plays.append(Play(video, time, time + 10 * (len(reports) - 1), progress, times))

    def _show(self, name, time, videos):
        videos = self._draw.sample(sorted(videos), len(videos))
        self._send(name, time, type="impression", videos=videos)
        self.viewers[name].showings += [Showing(video, time, place) for place, video in enumerate(videos, 1)]

    def _judge(self, name, video, time, verdict):
        self._send(name, time, type=verdict, video_id=video)
        self.viewers[name].verdicts.pop(video, None)
        self.viewers[name].verdicts[video] = verdict

    def _send(self, name, time, **fields):
        context = self.viewers[name].context | {"autoplay": fields.pop("autoplay", False)}
        self._events.append({"viewer_id": name, "timestamp": time, "context": context} | fields)
