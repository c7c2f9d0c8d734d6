"""How long a new link takes to lead its list on the topic, under a steady load.

Each probe is one play, after a video that nobody else is watching. Some of those videos have had many views,
so that the play hardly changes them and their lists go to the back of the queue.
"""

import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from confluent_kafka import Consumer, TopicPartition

from benchmarks.harness import Row, broker, is_quick, report
from stream_app.events import EventBatch, encode_events
from stream_app.messages import VideoList
from tests.streaming.harness import Deployment, audience

PARTITIONS = 8
RATE = 20_000
STEP_SECONDS = 0.05  # between two sendings, each with one probe
DULL_EVERY, DULL_VIEWS = 10, 400  # one probe in so many follows a video with so many views
TARGET_P99, TARGET_LONGEST = 2.0, 30.0


class Outcome(NamedTuple):
    waits: np.ndarray  # of each probe of a new video; inf if it never showed
    dull_waits: np.ndarray  # of the others
    rate: float  # that was sent
    load: float  # the worker's share of a core


def probe(number: int, video: str, views: int = 1) -> EventBatch:
    viewers = [f"prober{number}-{each}" for each in range(views)]
    return EventBatch(["p0"] * views, viewers, [video] * views, np.full(views, time.time()))


def watch(service: Deployment, seen: dict[int, float], stop: threading.Event) -> None:
    """Note when each probe's link first leads its list on the topic, or a dull one's enters it."""
    config = {"bootstrap.servers": service.tree["broker"], "group.id": "unused", "fetch.wait.max.ms": 10}
    watermarks = service.watermarks("recommendations")
    with closing(Consumer(config | {"enable.auto.commit": False, "fetch.queue.backoff.ms": 10})) as consumer:
        consumer.assign([TopicPartition(watermarks.topic, *end) for end in watermarks.ends.items()])
        while not stop.is_set():
            for message in consumer.consume(10_000, 0.02):
                if message.value() and message.key().startswith(b"p0/from"):
                    number = int(message.key().removeprefix(b"p0/from"))
                    shown = msgspec.json.decode(message.value(), type=VideoList).neighbors
                    places = shown[:1] if number % DULL_EVERY else shown
                    if any(each.video_id == f"to{number}" for each in places):
                        seen.setdefault(number, time.time())


def run(service: Deployment, videos: int, warm_up: int, seconds: int) -> Outcome:
    worker = service.start()
    worker.wait_until_it_says("caught up")
    steps, per_step = round((warm_up + seconds) / STEP_SECONDS), round(RATE * STEP_SECONDS)
    probes = range(round(warm_up / STEP_SECONDS), steps - steps // 10)  # the load outlasts them
    events = audience(steps * per_step, videos, rate=RATE)
    partitions = [crc32(viewer.encode()) % PARTITIONS for viewer in events.viewer]
    dull = np.array(probes) % DULL_EVERY == 0
    views = zip(probes, np.where(dull, DULL_VIEWS, 1).tolist(), strict=True)
    service.send(EventBatch.join([probe(number, f"from{number}", count) for number, count in views]))

    sent, seen, stop = {}, {}, threading.Event()
    watcher = threading.Thread(target=watch, args=(service, seen, stop))
    watcher.start()
    started, cpu = time.time(), worker.metrics()["process_cpu_seconds_total"]
    events.timestamp[:] += started - events.timestamp[0]
    for step in range(steps):
        time.sleep(max(0, started + step * STEP_SECONDS - time.time()))
        rows = slice(step * per_step, (step + 1) * per_step)
        service.send_values(encode_events(events[rows]), partitions[rows])
        if step in probes:
            sent[step] = time.time()
            service.send(probe(step, f"to{step}"))
    elapsed, cpu = time.time() - started, worker.metrics()["process_cpu_seconds_total"] - cpu
    while len(seen) < len(sent) and time.time() < max(sent.values()) + TARGET_LONGEST:
        time.sleep(0.1)
    stop.set()
    watcher.join()
    waits = np.array([seen.get(number, np.inf) - at for number, at in sent.items()])
    return Outcome(waits[~dull], waits[dull], len(events) / elapsed, cpu / elapsed)


def main() -> None:
    videos, warm_up, seconds = (10_000, 2, 4) if is_quick() else (100_000, 20, 60)
    with (
        broker() as address,
        tempfile.TemporaryDirectory() as folder,
        Deployment(address, Path(folder), PARTITIONS) as service,
    ):
        waits, dull_waits, rate, load = run(service, videos, warm_up, seconds)
    median, p99 = np.quantile(waits, [0.5, 0.99], method="higher")
    row = Row(
        f"Freshness at {rate:,.0f} events/s, Zipf(1) over {videos:,} videos",
        f"p99 {p99:.2f} s, median {median:.2f} s, longest {waits.max():.2f} s; "
        f"after a video with {DULL_VIEWS} views, longest {dull_waits.max():.2f} s",
        target=f"p99 within {TARGET_P99:g} s, none over {TARGET_LONGEST:g} s",
        met=bool(
            p99 <= TARGET_P99 and max(waits.max(), dull_waits.max()) <= TARGET_LONGEST and rate > 0.98 * RATE
        ),
        quality=f"{np.isfinite(waits).sum()} of {len(waits)} links led their list; {load:.0%} of a core",
    )
    report("freshness", [row])


if __name__ == "__main__":
    main()
