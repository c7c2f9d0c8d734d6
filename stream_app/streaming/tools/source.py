"""A topic of events, read as a history file is."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import compress

import numpy as np
from confluent_kafka import Message

from stream_app.errors import CowatchError
from stream_app.events import EventBatch, EventDecoder, EventLog, ReadReport
from stream_app.progress import progress_bar
from stream_app.settings import Settings
from stream_app.streaming.control.offline import OfflineControl
from stream_app.streaming.kafka.clients import kafka_errors, wait_for_broker
from stream_app.streaming.kafka.cluster import (
    READ_SECONDS,
    Fetch,
    Offsets,
    Pair,
    Reopen,
    Unreachable,
    Watermarks,
    reached,
)
from stream_app.streaming.kafka.remote import KafkaCluster


def read_topic(
    settings: Settings, topic: str, start: float | None = None, until: float | None = None
) -> EventLog:
    """The events now in `topic` that are stamped in [start, until) and still count, in event-time order.

    The whole topic is read: Kafka indexes the time of sending, which says nothing of the event's own.
    """
    cluster, watermarks = _open(settings, topic)
    decoder, report, control = (
        EventDecoder(settings.events),
        ReadReport(),
        OfflineControl(settings, cluster, watermarks),
    )
    first, end = -math.inf if start is None else start, math.inf if until is None else until

    def decode(fetch: Fetch) -> EventBatch:
        batch, rejections, rows = decoder.decode(fetch.values, time.time())
        for rejection in rejections:
            report.reject(
                rejection.reason, (fetch.values[rejection.position] or b"").decode(errors="replace")
            )
        refused = control.refused(batch, fetch.partition[rows], fetch.offset[rows])
        if refused.any():
            report.left_out["erased or rolled back"] += int(refused.sum())
        wanted = (batch.timestamp >= first) & (batch.timestamp < end) & ~refused
        return batch if wanted.all() else batch[np.flatnonzero(wanted)]

    batches = map(decode, _read_whole(settings, cluster, watermarks))
    log = EventLog(batches, report, memory_mb=settings.events.sort_memory_mb, threads=settings.threads)
    report.warn()
    if not log.count:
        raise CowatchError(
            f"the topic {topic} holds no usable event{' in that time' if start or until else ''}"
        )
    return log


def read_control(settings: Settings, topic: str) -> OfflineControl:
    return OfflineControl(settings, *_open(settings, topic))


def read_messages(settings: Settings, topic: str) -> Iterator[list[Pair]]:
    """Chunks of the committed keys and values that `topic` holds now. A partition's come in order."""
    for fetch in _read_whole(settings, *_open(settings, topic)):
        yield [(record.key(), record.value()) for record in fetch.records]


def sample_topic(settings: Settings, topic: str, limit: int) -> list[bytes | None]:
    """Up to `limit` of the newest values, from all partitions alike."""
    cluster, watermarks = _open(settings, topic)
    starts: Offsets = {}
    # Short partitions first, so that what they cannot give is asked of the longer ones.
    for length, partition in sorted(
        (end - watermarks.starts[each], each) for each, end in watermarks.ends.items()
    ):
        share = min(length, limit // (len(watermarks.ends) - len(starts)))
        starts[partition] = watermarks.ends[partition] - share
        limit -= share
    return [value for fetch in _read(settings, cluster, watermarks, starts) for value in fetch.values]


def _open(settings: Settings, topic: str) -> tuple[KafkaCluster, Watermarks]:
    wait_for_broker(settings)
    cluster, deadline = KafkaCluster(settings), time.monotonic() + settings.kafka.connect_timeout
    while True:
        try:
            watermarks = cluster.watermarks([topic]).get(topic)
            break
        except Unreachable:  # as while a leader changes
            if time.monotonic() > deadline:
                raise
            time.sleep(READ_SECONDS)
    if watermarks is None:
        raise CowatchError(f"Kafka at {settings.broker} has no topic {topic}, or we may not read it")
    return cluster, watermarks


def _read_whole(settings: Settings, cluster: KafkaCluster, watermarks: Watermarks) -> Iterator[Fetch]:
    total = sum(watermarks.ends.values()) - sum(watermarks.starts.values())
    with progress_bar(f"reading {watermarks.topic}", total, "records") as bar:
        for fetch in _read(settings, cluster, watermarks, watermarks.starts):
            yield fetch
            bar.update(len(fetch.records))


def _read(
    settings: Settings, cluster: KafkaCluster, watermarks: Watermarks, starts: Offsets
) -> Iterator[Fetch]:
    ends, last_heard = np.array([end for _, end in sorted(watermarks.ends.items())]), time.monotonic()
    with kafka_errors(settings), closing(cluster.reader(watermarks, starts)) as reader:
        while not reached(reader.offsets, watermarks.ends):
            try:
                fetch = reader.read(READ_SECONDS)
            except Reopen as error:
                raise CowatchError(f"{error}: try again") from None
            if (held := fetch.offset < ends[fetch.partition]).any():
                yield fetch if held.all() else Fetch.of(list(compress(fetch.records, held)), Message)
            if fetch.records:
                last_heard = time.monotonic()
            elif time.monotonic() > last_heard + settings.kafka.connect_timeout:
                raise CowatchError(
                    f"Kafka at {settings.broker} stopped answering while {watermarks.topic} was read"
                )
