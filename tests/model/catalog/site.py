"""An engine as a publisher sees it: records and plays go in, and compacted topics and answers come out."""

import json
import math
import random

import msgspec
import numpy as np

from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventBatch
from stream_app.messages import VideoList, split_key
from stream_app.recommender import Recommender
from stream_app.settings import Settings

START = 1_800_000_000.0
LIST_SIZE = 5
VIDEOS = [f"v{number}" for number in range(16)]


def ids(neighbors):
    return [neighbor.video_id for neighbor in neighbors]


class Site:
    def __init__(self, **tables):
        model = {"list_size": LIST_SIZE} | tables.pop("model", {})
        self.engine = Engine(msgspec.convert({"similar_lists": True, "model": model} | tables, Settings))
        self.topics = {"lists": {}, "similar": {}, "trending": {}}
        self.now = START
        self._viewers = 0

    @property
    def model(self):
        return Recommender(self.engine)

    def watch(self, *videos, viewers=1, publisher="default"):
        """Each of some new viewers plays the videos in order."""
        for _ in range(viewers):
            self._viewers += 1
            count = len(videos)
            times = self.now + np.arange(count) * 10.0
            self.engine.apply(EventBatch([publisher] * count, [f"u{self._viewers}"] * count, videos, times))
            self.now += count * 10.0

    def gather_audience(self, videos=VIDEOS, publisher="default"):
        """Every video gets a full list, and the first of them is the most watched."""
        draw = random.Random(0)
        for _ in range(60):
            others = draw.sample(videos[1:], 5)
            others.insert(draw.randrange(6), videos[0])
            self.watch(*others, publisher=publisher)
        self.tick()

    def describe(self, video, publisher="default", **fields):
        self.engine.apply_catalog([CatalogRecord(publisher_id=publisher, video_id=video, **fields)])

    def tick(self, after=1.0, **options):
        """Returns the keys that were written, tombstones too."""
        self.now += after
        tick, written = self.engine.tick(np.float64(self.now), **options), []
        for name, topic in self.topics.items():
            for key, value in getattr(tick, name).messages():
                written.append(split_key(key))
                if value is None:
                    topic.pop(split_key(key), None)
                else:
                    topic[split_key(key)] = msgspec.json.decode(value, type=VideoList).neighbors
        return written

    def settle(self):
        self.tick()
        while self.engine.waiting or self.engine.catalog.next_change() == -math.inf:
            self.tick()

    def restart(self):
        meta, arrays = self.engine.state()
        assert all(array.dtype.kind in "biuf" for array in arrays.values())
        copies = {name: array.copy() for name, array in arrays.items()}
        for array in copies.values():
            array.flags.writeable = False
        self.engine = Engine.restore(self.engine.settings, json.loads(json.dumps(meta)), copies)

    def reshard(self):
        """Move to a shard in which another publisher has taken the first slots."""
        other = Site()
        other.engine = Engine(self.engine.settings)
        other.describe("x", "elsewhere", title="Something else")
        other.watch("x", "y", "z", publisher="elsewhere")
        other.tick()
        other.engine.adopt(self.engine, set(self.engine.publishers()) - {"elsewhere"})
        self.engine = other.engine

    def listed(self, video, topic="lists", publisher="default"):
        return ids(self.topics[topic][publisher, video])

    def on_topics(self, publisher="default"):
        """Every video that the topics name, as a key or as a neighbour."""
        return {
            video
            for topic in self.topics.values()
            for (owner, key), neighbors in topic.items()
            if owner == publisher
            for video in (key, *ids(neighbors))
        }

    def answered(self, publisher="default", **rules):
        """Every video that any kind of request is answered with."""
        model = self.model
        answers = [model.trending(50, publisher, **rules), model.recommend([], 50, publisher, **rules)]
        for video in [*model.videos(publisher), "unknown"]:
            answers.append(model.up_next(video, 50, publisher, **rules))
            answers.append(model.similar(video, 50, publisher, **rules))
            answers.append(model.recommend([video], 50, publisher, False, **rules))
        return {video for answer in answers for video in ids(answer)}

    def shows(self, video, publisher="default"):
        return video in self.on_topics(publisher) | self.answered(publisher)
