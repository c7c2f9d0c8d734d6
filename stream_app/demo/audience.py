"""Viewers with habits. The engine is told none of them: it sees only their plays."""

import csv
import random
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from stream_app.demo.library import CATALOG, CLIPS, SERIES, story
from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, EventBatch, encode_catalog

VIEWERS = 400  # watching at any one time
# The chance that a viewer, after a play,
LEAVES = 0.12
BINGES = 0.75  # goes on to the next episode
STAYS_ON_TOPIC = 0.7
PICKS_A_SERIES = 0.2  # where the topic has one
FOLLOWS_THE_NEWS = 0.95  # turns from the news to a story that has just broken
HEARS_THE_NEWS = 0.15  # turns to it from anything else
COMES_FOR_THE_NEWS = 0.5  # or, having just arrived, starts with the news because of it
STORY_HALF_LIFE = 15_000  # plays, after which those three have halved

SAMPLE_START = 1736121600.0  # a Monday's midnight, so that one seed always gives the same sample
SAMPLE_PLAYS = 30_000  # in a day, which leaves each viewer about 20 minutes a play

_NEXT_EPISODE = {a.video_id: b for episodes in SERIES.values() for a, b in pairwise(episodes)}


@dataclass(slots=True)
class _Viewer:
    name: str
    watching: CatalogRecord | None = None
    seen: set[str] = field(default_factory=set)


class Audience:
    """An endless, seeded stream of plays. Viewers come and go, so its memory stays flat."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._names = (f"viewer-{number}" for number in count(1))
        self._viewers = [_Viewer(next(self._names)) for _ in range(VIEWERS)]
        self._stories = map(story, count(1))
        self._story: CatalogRecord | None = None
        self._buzz = 0.0

    def break_story(self) -> CatalogRecord:
        """A video that nobody has watched yet, and that many will from now on."""
        self._story, self._buzz = next(self._stories), 1.0
        return self._story

    def watch(self, plays: int, start: float, end: float) -> EventBatch:
        """The next plays, spread over that time."""
        viewers, videos = zip(*(self._play() for _ in range(plays)), strict=True)
        return EventBatch(
            publisher=[DEFAULT_PUBLISHER] * plays,
            viewer=list(viewers),
            video=list(videos),
            timestamp=np.linspace(start, end, plays, endpoint=False).round(3),
            progress=np.array([self._random.betavariate(5, 1.5) for _ in videos], np.float32).round(2),
        )

    def _play(self) -> tuple[str, str]:
        slot = self._random.randrange(VIEWERS)
        if self._happens(LEAVES):
            self._viewers[slot] = _Viewer(next(self._names))
        viewer = self._viewers[slot]
        video = self._choose(viewer)
        if video.video_id in viewer.seen:  # few watch a thing twice
            video = self._choose(viewer)
        viewer.watching = video
        viewer.seen.add(video.video_id)
        self._buzz *= 0.5 ** (1 / STORY_HALF_LIFE)
        return viewer.name, video.video_id

    def _choose(self, viewer: _Viewer) -> CatalogRecord:
        last = viewer.watching
        if last and last.video_id in _NEXT_EPISODE and self._happens(BINGES):
            return _NEXT_EPISODE[last.video_id]
        if not last and self._story and self._happens(COMES_FOR_THE_NEWS * self._buzz):
            return CLIPS["news"][0]
        interest = FOLLOWS_THE_NEWS if last and "news" in last.tags else HEARS_THE_NEWS
        if self._story and self._story.video_id not in viewer.seen and self._happens(interest * self._buzz):
            return self._story
        topic = last.tags[-1] if last and self._happens(STAYS_ON_TOPIC) else self._random.choice(list(CLIPS))
        if topic in SERIES and self._happens(PICKS_A_SERIES):
            return SERIES[topic][0]
        clips = CLIPS[topic]
        return self._random.choices(clips, [1 / rank for rank in range(1, len(clips) + 1)])[0]

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance


def write_sample(folder: Path, seed: int = 0) -> tuple[Path, Path]:
    """Write a day of plays, with a story that breaks at noon, and their catalogue. Nothing is overwritten."""
    events, catalog = folder / "events.csv", folder / "catalog.jsonl"
    for path in (events, catalog):
        if path.exists():
            raise CowatchError(f"{path} exists already: name another folder")
    folder.mkdir(parents=True, exist_ok=True)

    audience, noon = Audience(seed), SAMPLE_START + 12 * 3600
    morning = audience.watch(SAMPLE_PLAYS // 2, SAMPLE_START, noon)
    records = [*CATALOG, audience.break_story()]
    evening = audience.watch(SAMPLE_PLAYS // 2, noon, noon + 12 * 3600)
    with events.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["viewer_id", "video_id", "timestamp", "progress"])
        for plays in (morning, evening):
            assert plays.progress is not None
            table.writerows(zip(plays.viewer, plays.video, plays.timestamp, plays.progress, strict=True))
    catalog.write_bytes(b"".join(encode_catalog(record)[1] + b"\n" for record in records))
    return events, catalog
