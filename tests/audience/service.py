"""A small video service, for tests of what its viewers are offered."""

import msgspec
import numpy as np

from stream_app import Recommender, Settings

START = 1_780_000_000.0
MINUTE, HOUR, DAY = 60, 3600, 86400
TOPICS, CLIPS = ("cooking", "football", "cartoons"), 40


def episode(show, number, **fields):
    return {"video_id": f"{show}{number}", "series": show, "season": 1, "episode": number} | fields


def clips(topic, numbers):
    return [f"{topic}-{number}" for number in numbers]


class Service:
    """Each call of `watch` or `send` moves its clock on."""

    def __init__(self, **model):
        self.model = Recommender(settings=msgspec.convert({"model": model}, Settings))
        self.now = START

    def publish(self, *records):
        self.model.observe(catalog=records, now=self.now)

    def send(self, events, step=MINUTE):
        stamped = [event | {"timestamp": self.now + n * step} for n, event in enumerate(events, 1)]
        self.now += len(stamped) * step
        self.model.observe(stamped, now=self.now)

    def watch(self, viewer, *videos, progress=1.0):
        self.send([{"viewer_id": viewer, "video_id": video, "progress": progress} for video in videos])

    def say(self, viewer, kind, video):
        self.send([{"type": kind, "viewer_id": viewer, "video_id": video}])

    def crowd(self, count, *plays):
        """The first so many regulars each make those plays: a video, or the fields of an event."""
        fields = [{"video_id": play, "progress": 1} if isinstance(play, str) else play for play in plays]
        self.send([{"viewer_id": f"regular{n}"} | each for n in range(count) for each in fields], step=5)

    def offered(self, viewer, k=10, **options):
        return [item.video_id for item in self.model.recommend(k=k, viewer=viewer, **options)]

    def after(self, video, k=10, **options):
        return [item.video_id for item in self.model.up_next(video, k, **options)]

    def score(self, video, neighbor, **options):
        return {item.video_id: item.score for item in self.model.up_next(video, 200, **options)}[neighbor]


def busy_service(*, tags=True, **model):
    """With trained rankers. Its 200 regulars each like two topics, and they watch three dramas in order."""
    service, random = Service(**model), np.random.default_rng(0)
    service.publish(
        *(
            {"video_id": clip, "tags": [topic] * tags}
            for topic in TOPICS
            for clip in clips(topic, range(CLIPS))
        ),
        *(episode(show, number) for show in ("harbour", "attic", "signal") for number in range(1, 11)),
    )
    visits = []
    for _ in range(1200):
        viewer = int(random.integers(200))
        if random.random() < 0.2:
            show = random.choice(["harbour", "attic", "signal"])
            videos = [f"{show}{number}" for number in range(1, random.integers(3, 12))]
        else:
            videos = clips(TOPICS[(viewer + random.integers(2)) % 3], random.permutation(CLIPS)[:3])
        for video in videos:
            progress = 1 if random.random() < 0.8 else random.random()
            visits.append({"viewer_id": f"regular{viewer}", "video_id": video, "progress": progress})
    service.send(visits, step=2 * MINUTE)
    return service
