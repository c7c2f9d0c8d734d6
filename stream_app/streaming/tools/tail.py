"""Following lists as they are published."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import msgspec
from kafka import KafkaConsumer, TopicPartition

from stream_app.events import format_time, printable
from stream_app.messages import VideoList, join_key, split_key
from stream_app.settings import Settings
from stream_app.streaming.kafka.clients import client_arguments, kafka_errors, wait_for_broker
from stream_app.streaming.kafka.topics import ensure_topics

log = logging.getLogger(__name__)

POLL_MS = 200
QUIET_POLLS = 25  # after which we ask whether the topic is quiet or Kafka is gone

Message = tuple[bytes, bytes | None]


class Tail:
    """Reads a topic of lists: those of one publisher or video, or all. It joins no consumer group."""

    def __init__(
        self, settings: Settings, consumer: KafkaConsumer, publisher: str | None, video: str | None
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._publisher = b"" if publisher is None else join_key(publisher)
        self._video = video
        self._quiet_polls = 0

    def current(self, last: int | None = None) -> Iterator[VideoList]:
        """The lists that stand now; or only those among the `last` messages of each partition."""
        consumer = self._consumer
        ends = consumer.end_offsets(list(consumer.assignment()))
        for partition, first in consumer.beginning_offsets(list(ends)).items():
            consumer.seek(partition, first if last is None else max(first, ends[partition] - last))
        latest: dict[bytes, bytes | None] = {}
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            latest.update(self.poll())
        return self._decode([(key, value) for key, value in latest.items() if value is not None])

    def changes(self) -> Iterator[VideoList]:
        """Every list from there on, without end. A removal comes as a list with no neighbours."""
        while True:
            yield from self._decode(self.poll())

    def poll(self) -> list[Message]:
        """The next keys and values: none if the topic is quiet for a moment."""
        fetched = self._consumer.poll(POLL_MS).values()
        self._quiet_polls = 0 if fetched else self._quiet_polls + 1
        if self._quiet_polls >= QUIET_POLLS:
            self._quiet_polls = 0
            wait_for_broker(self._settings)
        return [(each.key, each.value) for records in fetched for each in records if self._wants(each.key)]

    def _wants(self, key: bytes | None) -> bool:
        if not key:
            return False
        publisher, _, video = key.partition(b"/")
        return self._publisher in (b"", publisher) and (self._video is None or video == self._video.encode())

    def _decode(self, messages: list[Message]) -> Iterator[VideoList]:
        for key, value in messages:
            try:
                yield _removal(key) if value is None else msgspec.json.decode(value, type=VideoList)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                log.warning("the message with the key %r is not a list: %s", key[:100], error)


@contextmanager
def open_tail(
    settings: Settings, role: str = "recommendations", publisher: str | None = None, video: str | None = None
) -> Iterator[Tail]:
    """A `Tail` at the start of that output topic, which is created if no worker has run yet."""
    topic = getattr(ensure_topics(settings, role), role)
    arguments = client_arguments(settings) | {
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "max_poll_records": 10_000,
        "fetch_max_wait_ms": POLL_MS,
        "metrics_enabled": False,
    }
    with kafka_errors(settings), closing(KafkaConsumer(**arguments)) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
        yield Tail(settings, consumer, publisher, video)


def describe(listed: VideoList, k: int) -> str:
    """One line, with the first `k` neighbours."""
    key = printable(join_key(listed.publisher_id, listed.video_id).decode())
    if not listed.neighbors:
        return f"{key} has no list"
    neighbors = (
        f"{printable(n.video_id)} ({n.score:.2f} {printable(n.reason)})" for n in listed.neighbors[:k]
    )
    return f"{format_time(listed.as_of // 1)} {key} -> {', '.join(neighbors)}"


def _removal(key: bytes) -> VideoList:
    publisher, video = split_key(key)
    return VideoList(publisher_id=publisher, video_id=video, as_of=0, version="", neighbors=[])
