"""Kill workers at random while events flow, and compare what they leave with an unbroken run."""

import random
import time

import msgspec

from stream_app.messages import VideoList
from tests.streaming.harness import Deployment, audience, differences, published, unbroken

PARTITIONS = 4
EVENTS_PER_KILL = 4000
# Snapshots and ticks so frequent that many kills land in one.
BUSY = {"tick": 0.05, "snapshots": {"interval": 0.15}}
LONGEST_LIFE = 0.6  # seconds, from when a worker has its shard


def soak(service: Deployment, kills: int, seed: int = 0) -> list[str]:
    """Returns what is wrong afterwards. Each life also gets one unusable event."""
    chance = random.Random(seed)
    events = audience(kills * EVENTS_PER_KILL, videos=150, publishers=5, seed=seed)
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
    wrong = differences(model, unbroken(service.settings(), events))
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
