"""Kill workers at random while events flow, and compare what they leave with an unbroken run."""

import random
import time

import msgspec

from stream_app import Recommender
from stream_app.events import EventBatch, events_of
from stream_app.messages import VideoList
from stream_app.settings import EventSettings
from tests.streaming.harness import Deployment, audience, differences, published, unbroken

PARTITIONS = 4
EVENTS_PER_KILL = 4000
# Snapshots and ticks so frequent that many kills land in one.
BUSY = {"tick": 0.05, "snapshots": {"interval": 0.15}}
LONGEST_LIFE = 0.6  # seconds, from when a worker has its shard


def with_feedback(plays: EventBatch, seed: int) -> EventBatch:
    """A fifth of the events become feedback of each type, and the plays get progress.

    Each login names an id of its own. One with plays would be in another partition, in no set order.
    """
    chance, dicts = random.Random(seed), []
    columns = plays.publisher, plays.viewer, plays.video, plays.timestamp.tolist()
    for number, (publisher, viewer, video, timestamp) in enumerate(zip(*columns, strict=True)):
        kind = chance.choices(
            ["play", "like", "dislike", "forget", "impression", "identify"], [20, *[1] * 5]
        )[0]
        own = {
            "play": {"video_id": video, "progress": chance.choice([0.05, 0.5, 1, 1])},
            "impression": {"videos": [video, "v1", "v2"]},
            "identify": {"previous_id": f"cookie{number}"},
        }.get(kind, {"video_id": video})
        dicts.append(
            {"type": kind, "publisher_id": publisher, "viewer_id": viewer, "timestamp": timestamp} | own
        )
    return events_of(dicts, EventSettings(), time.time())[0]


def _memory_of(model: Recommender, viewer: str, publisher: str) -> tuple[object, object]:
    """Their plays, and the videos that they do not dislike."""
    offered = model.recommend((), 500, publisher, False, viewer=viewer)
    return model.plays(viewer, publisher), {item.video_id for item in offered}


def soak(service: Deployment, kills: int, seed: int = 0) -> list[str]:
    """Returns what is wrong afterwards. Each life also gets one unusable event."""
    chance = random.Random(seed)
    events = with_feedback(audience(kills * EVENTS_PER_KILL, videos=150, publishers=5, seed=seed), seed)
    for life in range(kills):
        part = events[life * EVENTS_PER_KILL : (life + 1) * EVENTS_PER_KILL]
        service.send(part[: len(part) // 2])  # a backlog to start with, and the rest while it runs
        service.send_values([b"not JSON"], [life % PARTITIONS])
        worker = service.start()
        worker.wait_until_it_says("records to read")
        span = chance.uniform(0, LONGEST_LIFE)
        time.sleep(pause := chance.uniform(0, span))
        service.send(part[len(part) // 2 :])
        time.sleep(span - pause)
        worker.kill()

    model = service.run_until_idle()
    expected = unbroken(service.settings(), events)
    wrong = differences(model, expected)
    viewers = sorted(set(zip(events.viewer, events.publisher, strict=True)))
    if count := sum(_memory_of(model, *viewer) != _memory_of(expected, *viewer) for viewer in viewers):
        wrong.append(f"{count} of {len(viewers)} viewers differ")
    if service.lists() != published(model):
        wrong.append("the topic's lists are not the model's")
    rejected = [tuple(record.headers) for record in service.records("rejected")]
    may_repeat = service.settings().worker.shards > 1
    if len(set(rejected) if may_repeat else rejected) != kills:
        wrong.append(f"{len(rejected)} rejections, not {kills}")
    newest: dict[bytes, float] = {}
    for record in service.records("recommendations"):
        if record.value:
            as_of = msgspec.json.decode(record.value, type=VideoList).as_of
            if as_of < newest.get(record.key, 0):
                return [*wrong, f"as_of of {record.key} went back"]
            newest[record.key] = as_of
    return wrong
