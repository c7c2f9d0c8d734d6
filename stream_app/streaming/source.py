"""A topic of events, read as a history file is."""

import math
import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from stream_app.errors import CowatchError
from stream_app.events import EventBatch, EventDecoder, EventLog, Report
from stream_app.progress import progress_bar
from stream_app.settings import Settings
from stream_app.streaming.clients import kafka_errors, wait_for_broker
from stream_app.streaming.cluster import READ_SECONDS, Extent, Offsets, Pair, Reopen, Unreachable, reached
from stream_app.streaming.kafka_cluster import KafkaCluster


def read_topic(
    settings: Settings, topic: str, start: float | None = None, until: float | None = None
) -> EventLog:
    """The events now in `topic` that are stamped in [start, until), in event-time order.

    The whole topic is read: Kafka indexes the time of sending, which says nothing of the event's own.
    """
    decoder, report = EventDecoder(settings.events), Report()
    first, end = -math.inf if start is None else start, math.inf if until is None else until

    def decode(messages: list[Pair]) -> EventBatch:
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


def read_messages(settings: Settings, topic: str) -> Iterator[list[Pair]]:
    """Chunks of the committed keys and values that `topic` holds now. A partition's come in order."""
    cluster, extent = _open(settings, topic)
    total = sum(extent.ends.values()) - sum(extent.starts.values())
    with progress_bar(f"reading {topic}", total, "records") as bar:
        for messages in _read(settings, cluster, extent, extent.starts):
            yield messages
            bar.update(len(messages))


def sample_topic(settings: Settings, topic: str, limit: int) -> list[bytes | None]:
    """Up to `limit` of the newest values, from all partitions alike."""
    cluster, extent = _open(settings, topic)
    starts: Offsets = {}
    # Short partitions first, so that what they cannot give is asked of the longer ones.
    for length, partition in sorted((end - extent.starts[each], each) for each, end in extent.ends.items()):
        share = min(length, limit // (len(extent.ends) - len(starts)))
        starts[partition] = extent.ends[partition] - share
        limit -= share
    return [value for messages in _read(settings, cluster, extent, starts) for _, value in messages]


def _open(settings: Settings, topic: str) -> tuple[KafkaCluster, Extent]:
    wait_for_broker(settings)
    cluster, deadline = KafkaCluster(settings), time.monotonic() + settings.kafka.connect_timeout
    while True:
        try:
            extent = cluster.extents([topic]).get(topic)
            break
        except Unreachable:  # as while a leader changes
            if time.monotonic() > deadline:
                raise
            time.sleep(READ_SECONDS)
    if extent is None:
        raise CowatchError(f"Kafka at {settings.broker} has no topic {topic}, or we may not read it")
    return cluster, extent


def _read(settings: Settings, cluster: KafkaCluster, extent: Extent, starts: Offsets) -> Iterator[list[Pair]]:
    ends, last_heard = np.array([end for _, end in sorted(extent.ends.items())]), time.monotonic()
    with kafka_errors(settings), closing(cluster.reader(extent, starts)) as reader:
        while not reached(reader.offsets, extent.ends):
            try:
                fetch = reader.read(READ_SECONDS)
            except Reopen as error:
                raise CowatchError(f"{error}: try again") from None
            if len(rows := np.flatnonzero(fetch.offset < ends[fetch.partition])):
                yield [(fetch.records[row].key(), fetch.values[row]) for row in rows.tolist()]
            if fetch.records:
                last_heard = time.monotonic()
            elif time.monotonic() > last_heard + settings.kafka.connect_timeout:
                raise CowatchError(
                    f"Kafka at {settings.broker} stopped answering while {extent.topic} was read"
                )
