"""A topic of events, read as a history file is."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from stream_app.errors import CowatchError
from stream_app.events import EventBatch, EventDecoder, EventLog, Report
from stream_app.progress import progress_bar
from stream_app.settings import Settings
from stream_app.streaming.clients import kafka_errors, librdkafka_config, wait_for_broker

CHUNK = 20_000  # messages decoded at a time
POLL_SECONDS = 0.1

Message = tuple[bytes | None, bytes | None]  # a key and a value
Spans = dict[int, range]  # offsets, by partition


def read_topic(
    settings: Settings, topic: str, start: float | None = None, until: float | None = None
) -> EventLog:
    """The events now in `topic` that are stamped in [start, until), in event-time order.

    The whole topic is read: Kafka indexes the time of sending, which says nothing of the event's own.
    """
    decoder, report = EventDecoder(settings.events), Report()
    first, end = -math.inf if start is None else start, math.inf if until is None else until

    def decode(messages: list[Message]) -> EventBatch:
        values = [value for _, value in messages]
        batch, rejections, _ = decoder.decode(values, time.time())
        for rejection in rejections:
            report.reject(rejection.reason, (values[rejection.position] or b"").decode(errors="replace"))
        inside = (batch.timestamp >= first) & (batch.timestamp < end)
        return batch if inside.all() else batch[np.flatnonzero(inside)]

    batches = map(decode, read_messages(settings, topic))
    log = EventLog(batches, report, memory_mb=settings.events.sort_memory_mb, threads=settings.threads)
    report.warn()
    if not log.count:
        raise CowatchError(
            f"the topic {topic} holds no usable event{' in that time' if start or until else ''}"
        )
    return log


def read_messages(settings: Settings, topic: str) -> Iterator[list[Message]]:
    """Chunks of the committed keys and values that `topic` holds now. A partition's come in order."""
    with (
        _open(settings, topic) as (consumer, spans),
        progress_bar(f"Reading {topic}", sum(map(len, spans.values())), "records") as bar,
    ):
        for messages in _read(settings, consumer, topic, spans):
            yield messages
            bar.update(len(messages))


def sample_topic(settings: Settings, topic: str, limit: int) -> list[bytes | None]:
    """Up to `limit` of the newest values, from all partitions alike."""
    with _open(settings, topic) as (consumer, spans):
        # Short partitions first, so that what they cannot give is asked of the longer ones.
        newest: Spans = {}
        for done, (partition, span) in enumerate(sorted(spans.items(), key=lambda item: len(item[1]))):
            share = min(len(span), limit // (len(spans) - done))
            newest[partition] = span[len(span) - share :]
            limit -= share
        return [value for messages in _read(settings, consumer, topic, newest) for _, value in messages]


@contextmanager
def _open(settings: Settings, topic: str) -> Iterator[tuple[Consumer, Spans]]:
    """A consumer that joins no group and commits nothing, and the offsets that the topic holds now."""
    wait_for_broker(settings)
    config = librdkafka_config(settings) | {
        "group.id": settings.topics.group,  # required, though unused
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.queue.backoff.ms": 10,
        "fetch.wait.max.ms": 50,
        "logger": logging.getLogger("kafka"),
    }
    patience = settings.kafka.connect_timeout
    with kafka_errors(settings), closing(Consumer(config)) as consumer:
        found = consumer.list_topics(topic, patience).topics[topic]
        if found.error:
            raise CowatchError(f"cannot read the topic {topic} at {settings.broker}: {found.error.str()}")
        yield consumer, {n: _span(consumer, TopicPartition(topic, n), patience) for n in found.partitions}


def _span(consumer: Consumer, partition: TopicPartition, patience: float) -> range:
    """librdkafka does not retry this request, which fails while a leader or a connection changes."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return range(*consumer.get_watermark_offsets(partition, patience))
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(POLL_SECONDS)


def _read(settings: Settings, consumer: Consumer, topic: str, spans: Spans) -> Iterator[list[Message]]:
    ends = {partition: span.stop for partition, span in spans.items() if span}
    consumer.assign([TopicPartition(topic, partition, spans[partition].start) for partition in ends])
    last_heard = time.monotonic()
    while ends:
        messages = consumer.consume(CHUNK, POLL_SECONDS)
        if messages:
            last_heard = time.monotonic()
        elif time.monotonic() > last_heard + settings.kafka.connect_timeout:
            raise CowatchError(f"Kafka at {settings.broker} stopped answering while {topic} was read")
        chunk = []
        for message in messages:
            error, partition = message.error(), message.partition()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition not in ends:
                continue
            # Offsets have gaps, so the last one may never come: the end of the log or a later one tells.
            if error or (message.offset() or 0) >= ends[partition]:
                del ends[partition]
                consumer.pause([TopicPartition(topic, partition)])
            else:
                chunk.append((message.key(), message.value()))
        if chunk:
            yield chunk
