"""Workers as real processes on a real broker, an audience for them, and checks of what they leave."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self
from urllib.request import urlopen
from zlib import crc32

import msgspec
import numpy as np
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from prometheus_client.parser import text_string_to_metric_families

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import EventBatch, encode_events
from stream_app.messages import VideoList, split_key
from stream_app.storage import kept_versions
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.cluster import Watermarks, reached
from stream_app.streaming.kafka.local_broker import HOST, free_port
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import ROLES, Topics, ensure_topics
from stream_app.streaming.shard.checkpoint import Checkpoint
from stream_app.streaming.worker import Worker

COWATCH = str(Path(sys.executable).with_name("cowatch"))
PATIENCE_SECONDS = 120.0
FOLLOW_ON = 0.5  # the chance that a viewer's next video is the next in number, as in a series


def audience(
    count: int,
    videos: int,
    *,
    publishers: int = 1,
    rate: float = 100,
    end: float | None = None,
    seed: int = 0,
) -> EventBatch:
    """Plays in time order, `rate` a second up to `end`: ten a viewer, and Zipf(1) over the videos."""
    random = np.random.default_rng(seed)
    viewer = random.integers(max(1, count // 10), size=count)
    fame = np.cumsum(1 / np.arange(1, videos + 1))
    video = np.searchsorted(fame, random.random(count) * fame[-1])
    order = np.argsort(viewer, kind="stable")
    follows = (random.random(count) < FOLLOW_ON) & (np.diff(viewer[order], prepend=-1) == 0)
    first = np.maximum.accumulate(np.where(follows, 0, np.arange(count)))
    video[order] = (video[order][first] + np.arange(count) - first) % videos
    timestamp = (end or time.time()) - np.arange(count)[::-1] / rate
    columns = ("p", viewer % publishers), ("u", viewer), ("v", video)
    return EventBatch(*([f"{kind}{each}" for each in ids.tolist()] for kind, ids in columns), timestamp)


def wait_for(condition: Callable[[], Any], seconds: float = PATIENCE_SECONDS, pause: float = 0.05) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s")
        time.sleep(pause)
    return result


def read_metrics(page: bytes) -> dict[str, float]:
    families = text_string_to_metric_families(page.decode())
    return {each.name: each.value for family in families for each in family.samples if not each.labels}


class Process:
    """One `cowatch worker`, with its log in a file."""

    def __init__(self, environment: Mapping[str, str], log: Path, *flags: str) -> None:
        self._log, self.url = log, f"http://{HOST}:{free_port()}"
        with log.open("w") as output:
            command = [COWATCH, "worker", "--http", self.url.removeprefix("http://"), *flags]
            self.child = subprocess.Popen(command, env=environment, stderr=output)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait_until_it_says(self, words: str, times: int = 1) -> None:
        def said() -> bool:
            ended = self.child.poll() is not None
            if (found := self.log.count(words) >= times) or not ended:
                return found
            raise RuntimeError(f"the worker ended without saying {words!r}:\n{self.log}")

        wait_for(said, pause=0.02)

    def get(self, path: str) -> bytes:
        with urlopen(self.url + path, timeout=30) as answer:
            return answer.read()

    def metrics(self) -> dict[str, float]:
        return read_metrics(self.get("/metrics"))

    def stop(self) -> None:
        self.child.send_signal(signal.SIGTERM)
        if self.child.wait(PATIENCE_SECONDS):
            raise RuntimeError(f"the worker failed:\n{self.log}")

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()


class Deployment:
    """Topics of its own and a state in `folder`. Leaving kills its workers and deletes the topics."""

    def __init__(self, broker: str, folder: Path, partitions: int = 1, **tables: Any) -> None:
        name = f"trial-{uuid.uuid4().hex[:12]}"
        topics = {"events": f"{name}-events", "catalog": f"{name}-catalog"}
        self.folder, self.state = folder, folder / "state"
        self.tree = {"broker": broker, "name": name, "state": str(self.state), "topics": topics} | tables
        self.topics, self._partitions = Topics.of(self.settings()), partitions
        self._processes: list[Process] = []
        ensure_topics(self.settings(topics=topics | {"partitions": partitions}), "events")
        self._producer = self.producer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        with admin_client(self.settings()) as admin:
            admin.delete_topics(
                list({getattr(self.topics, role) for role in ROLES} & set(admin.list_topics()))
            )

    def settings(self, **changes: Any) -> Settings:
        return msgspec.convert(self.tree | changes, Settings)

    def environment(self, **changes: Any) -> dict[str, str]:
        return {**os.environ, **dict(_variables("COWATCH", self.tree | changes))}

    def start(self, *flags: str, **changes: Any) -> Process:
        log = self.folder / f"worker-{len(self._processes)}.log"
        self._processes.append(Process(self.environment(**changes), log, *flags))
        return self._processes[-1]

    def run_until_idle(self, **changes: Any) -> Recommender:
        """Run a worker in this process until all is read and published, and save."""

        async def run() -> Recommender:
            async with Worker(self.settings(**changes)) as worker:
                await worker.idle()
                return worker.recommender

        return asyncio.run(run())

    def producer(self, **config: Any) -> Producer:
        usual = {"bootstrap.servers": self.tree["broker"], "enable.idempotence": True}
        return Producer(usual | config, log_level=2)  # or it warns of a broker that is starting or stopping

    def send(self, batch: EventBatch, producer: Producer | None = None) -> None:
        """Each viewer to one partition."""
        partitions = [crc32(viewer.encode()) % self._partitions for viewer in batch.viewer]
        self.send_values(encode_events(batch), partitions, producer)

    def send_values(
        self, values: Sequence[bytes | None], partitions: Sequence[int], producer: Producer | None = None
    ) -> None:
        producer = self._producer if producer is None else producer
        for row, (value, partition) in enumerate(zip(values, partitions, strict=True), 1):
            producer.produce(self.topics.events, value, partition=partition)
            if row % 50_000 == 0:  # which its queue holds
                producer.flush()
        producer.flush()

    def watermarks(self, role: str) -> Watermarks:
        topic = getattr(self.topics, role)
        return KafkaCluster(self.settings()).watermarks([topic])[topic]

    def wait_until_saved(self, shards: int = 1) -> None:
        """Until every shard has a snapshot with all the events that were sent."""
        ends = self.watermarks("events").ends

        def saved() -> bool:
            kept = kept_versions(self.state) if self.state.exists() else []
            done = (each for each in kept if reached(Checkpoint.load(each.position).events.offsets, ends))
            return len({each.shard for each in done}) == shards

        wait_for(saved, pause=0.1)

    def records(self, role: str) -> list[Any]:
        """All of a topic, as a plain kafka-python consumer reads it."""
        watermarks, records = self.watermarks(role), []
        with closing(KafkaConsumer(bootstrap_servers=self.tree["broker"])) as consumer:
            ends = {
                TopicPartition(watermarks.topic, partition): end for partition, end in watermarks.ends.items()
            }
            consumer.assign(list(ends))
            consumer.seek_to_beginning()
            while any(consumer.position(place) < end for place, end in ends.items()):
                records += [record for fetched in consumer.poll(100).values() for record in fetched]
        return records

    def lists(self, role: str = "recommendations") -> dict[tuple[str, str | None], list[str]]:
        """What stands on an output topic: the last message of each key."""
        latest = {record.key: record.value for record in self.records(role)}
        return {
            split_key(key): [each.video_id for each in msgspec.json.decode(value, type=VideoList).neighbors]
            for key, value in latest.items()
            if value is not None
        }


def describe(service, video, record, publisher="p0"):
    """A record of None is a tombstone."""
    ensure_topics(service.settings(), "catalog")
    ids, producer = {"publisher_id": publisher, "video_id": video}, service.producer()
    producer.produce(service.topics.catalog, record and json.dumps(ids | record), f"{publisher}/{video}")
    producer.flush()


def anywhere(service):
    """Every video that has a list or is in one."""
    lists = service.lists() | service.lists("trending")
    return {video for (_, source), videos in lists.items() for video in (source, *videos)}


def rebuild(service, **changes):
    service.state.rename(service.folder / f"state-{time.time_ns()}")
    return service.run_until_idle(**changes)


def limit_messages(service, role, size):
    """Set the topic's max.message.bytes."""
    topic = getattr(ensure_topics(service.settings(), role), role)
    with admin_client(service.settings()) as admin:
        admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, topic, {"max.message.bytes": str(size)})]
        )
    wait_for(lambda: KafkaCluster(service.settings()).message_limits([topic])[topic] == size)


def unbroken(settings: Settings, batch: EventBatch) -> Recommender:
    """The model of those events, in that order, with no Kafka and no interruption."""
    engine = Engine(settings)
    engine.apply(batch)
    engine.flush()
    return Recommender(engine)


def differences(model: Recommender, expected: Recommender) -> list[str]:
    """How the counts and graphs of two models differ. Weights may, by the order of their additions."""
    if sorted(model.publishers()) != sorted(expected.publishers()):
        return [f"publishers {model.publishers()}, not {expected.publishers()}"]
    found = []
    for publisher in expected.publishers():
        got, wanted = (each.stats(publisher).events for each in (model, expected))
        if got != wanted:
            found.append(f"{publisher}: {got} events, not {wanted}")
        links, wanted = _links(model, publisher), _links(expected, publisher)
        if links.keys() != wanted.keys():
            found.append(f"{publisher}: {len(links.keys() ^ wanted.keys())} of {len(wanted)} links differ")
        elif not np.allclose([links[link] for link in wanted], list(wanted.values()), rtol=1e-3, atol=0):
            found.append(f"{publisher}: weights differ")
    return found


def published(model: Recommender) -> dict[tuple[str, str | None], list[str]]:
    """What the model believes stands on the recommendations topic."""
    return {
        (publisher, video): shown
        for publisher in model.publishers()
        for video, shown in model.published(publisher).items()
    }


def _links(model: Recommender, publisher: str) -> dict[tuple[str, str], float]:
    matrix, names = model.graph(publisher)
    return {(names[a], names[b]): weight for (a, b), weight in matrix.todok().items()}


def _variables(prefix: str, tree: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        name = f"{prefix}_{key.upper()}"
        if isinstance(value, dict):
            yield from _variables(name, value)
        elif value is not None:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
