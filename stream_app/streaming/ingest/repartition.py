"""With several shards: the step that sorts events by publisher, and a shard's view of its result.

Offsets in the events topic remain the truth. A batch says which of them it covers, so a shard drops what it
has had, and reads from the events topic itself whatever no batch brought.
"""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Self

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_app.model.viewers.hashed import HashedEvents, PackedIds
from stream_app.streaming.ingest.consumer import Delivery, EventConsumer
from stream_app.streaming.ingest.merge import NO_EVENTS, Events, group_rows
from stream_app.streaming.kafka.cluster import (
    MAX_VALUE_BYTES,
    READ_SECONDS,
    Cluster,
    Offsets,
    TopicWriter,
    Watermarks,
    offsets_after,
)
from walker_ext.viewers.event import EVENT

# How often a router commits, and tells shards how far it is even if nothing came: that shows them a gap.
COMMIT_SECONDS = 2.0
_BATCHES_AT_ONCE = 4  # each is copied as it is read, and a few fit the memory that the last ones freed
_MOST_ROW_BYTES = 0.6 * MAX_VALUE_BYTES  # the rest is for places and ids; a batch with more is not tried


def shard_of(publisher: str, shards: int) -> int:
    return xxhash.xxh3_64_intdigest(publisher.encode()) % shards


def shards_of(events: Events, shards: int) -> NDArray[np.int16]:
    homes = np.array([shard_of(publisher, shards) for publisher in events.batch.publishers], np.int16)
    return homes[events.batch.rows["publisher"]]


class _RepartitionBatch(msgspec.Struct, array_like=True):
    """All of one shard's events between two places in the events topic."""

    source: str  # that topic's id
    starts: Offsets
    ends: Offsets
    arrived: float | None
    partition: bytes
    offset: bytes
    rows: bytes
    publishers: list[str]
    videos: bytes

    @classmethod
    def of(cls, source: str, starts: Offsets, delivery: Delivery) -> Self:
        events = delivery.events
        batch = HashedEvents.join([events.batch])  # without the other shards' publishers
        arrays = events.partition.tobytes(), events.offset.tobytes(), batch.rows.tobytes()
        names = batch.publishers, batch.videos.text
        return cls(source, starts, delivery.offsets, delivery.arrived, *arrays, *names)

    def events(self) -> Events:
        batch = HashedEvents(np.frombuffer(self.rows, EVENT), self.publishers, PackedIds.read(self.videos))
        return Events(batch, np.frombuffer(self.partition, np.int32), np.frombuffer(self.offset, np.int64))


_decode = msgspec.msgpack.Decoder(_RepartitionBatch).decode


class Repartitioner:
    """Sends every shard its part of each delivery, even if that is nothing."""

    def __init__(
        self, writer: TopicWriter, source: Watermarks, repartition: Watermarks, offsets: Offsets
    ) -> None:
        self._writer, self._source, self._repartition, self._offsets = writer, source, repartition, offsets
        self._commit_at = 0.0

    def send(self, events: Events, delivery: Delivery) -> None:
        if delivery.offsets == self._offsets and not self.is_commit_due():
            return
        rows = group_rows(shards_of(events, len(self._repartition.ends)))
        for shard in self._repartition.ends:
            part = replace(delivery, events=events[rows[shard]] if shard in rows else NO_EVENTS)
            pairs = ((None, value) for value in _pack(self._source.id, self._offsets, part))
            self._writer.send(self._repartition.topic, pairs, partition=shard)
        self._offsets = delivery.offsets

    def is_commit_due(self) -> bool:
        return time.monotonic() >= self._commit_at

    def offsets_to_commit(self) -> Offsets:
        """The offsets to commit, once all before them is acknowledged."""
        self._writer.flush()
        self._commit_at = time.monotonic() + COMMIT_SECONDS
        return self._offsets


def _pack(source: str, starts: Offsets, delivery: Delivery) -> Iterator[bytes]:
    events = delivery.events
    if len(events) * EVENT.itemsize < _MOST_ROW_BYTES:
        value = msgspec.msgpack.encode(_RepartitionBatch.of(source, starts, delivery))
        if len(value) <= MAX_VALUE_BYTES or len(events) <= 1:
            yield value
            return
    first, second = events[: len(events) // 2], events[len(events) // 2 :]
    middle = starts | offsets_after(first.partition, first.offset)
    yield from _pack(source, starts, replace(delivery, events=first, offsets=middle))
    yield from _pack(source, middle, replace(delivery, events=second))


class RepartitionConsumer:
    """One shard's events, each once, from its partition of the shards topic."""

    def __init__(
        self,
        cluster: Cluster,
        direct: EventConsumer,
        repartition: Watermarks,
        shard: int,
        stop: threading.Event,
    ) -> None:
        self._cluster, self._direct, self._repartition = cluster, direct, repartition
        self._shard, self._stop = shard, stop

    def read(self, offsets: Offsets, start: int) -> Generator[Delivery]:
        with closing(self._cluster.reader(self._repartition, {self._shard: start})) as reader:
            while not self._stop.is_set():
                fetch = reader.read(READ_SECONDS, _BATCHES_AT_ONCE)
                for value, place in zip(fetch.values, fetch.offset.tolist(), strict=True):
                    try:
                        batch = _decode(value or b"")
                    except msgspec.DecodeError:
                        continue  # somebody else's message
                    if batch.source != self._direct.watermarks.id:
                        continue
                    for delivery in self._unpack(batch, offsets, place):
                        offsets = delivery.offsets
                        yield delivery
                yield Delivery(NO_EVENTS, offsets, repartition=dict(reader.offsets))

    def _unpack(self, batch: _RepartitionBatch, offsets: Offsets, place: int) -> Iterator[Delivery]:
        gaps = {
            each: offsets.get(each, 0) for each, start in batch.starts.items() if start > offsets.get(each, 0)
        }
        for missed in self._direct.between(gaps, {each: batch.starts[each] for each in gaps}):
            mine = missed.events.where(shards_of(missed.events, len(self._repartition.ends)) == self._shard)
            offsets = offsets | missed.offsets
            yield Delivery(mine, offsets)
        events = batch.events()
        ends = {each: max(end, offsets.get(each, 0)) for each, end in batch.ends.items()}
        new = events.where(~events.before(offsets))
        yield Delivery(new, offsets | ends, arrived=batch.arrived, repartition={self._shard: place + 1})
