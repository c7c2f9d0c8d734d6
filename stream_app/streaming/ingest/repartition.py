"""With several shards: the step that sorts events by publisher, and a shard's view of its result.

Offsets in the events topic remain the truth. A batch says which of them it covers, so a shard drops what it
has had, and reads from the events topic itself whatever no batch brought. That includes the events of
batches in another format, which a worker of another release has sent.
"""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Self

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_app.model.ids import shard_of
from stream_app.model.viewers.hashed import HashedEvents, PackedIds
from stream_app.streaming.ingest.consumer import Delivery, EventConsumer
from stream_app.streaming.ingest.merge import NO_EVENTS, Events, group_rows
from stream_app.streaming.kafka.cluster import (
    READ_SECONDS,
    Cluster,
    Offsets,
    TopicWriter,
    Unreachable,
    Watermarks,
    furthest,
    offsets_after,
)
from walker_ext.viewers.event import EVENT

log = logging.getLogger(__name__)

# Raise the number when a batch's fields, or the meaning of a row's, change. The row's layout is in the hash.
BATCH_FORMAT = f"2-{xxhash.xxh3_64_hexdigest(repr(EVENT.descr).encode())}"
# While batches of another format come, a shard goes to the events topic this often.
FALLBACK_SECONDS = 0.5
# How often a router commits, and tells shards how far it is even if nothing came: that shows them a gap.
COMMIT_SECONDS = 2.0
_BATCHES_AT_ONCE = 4  # each is copied as it is read, and a few fit the memory that the last ones freed
_ROWS_SHARE = 0.6  # of a message; the rest is for offsets and ids, so a batch with more rows is not tried


def is_in_shard(shard: int, shards: int, publisher: str) -> bool:
    return shard_of(publisher, shards) == shard


def shards_of(events: Events, shards: int) -> NDArray[np.int16]:
    homes = np.array([shard_of(publisher, shards) for publisher in events.batch.publishers], np.int16)
    return homes[events.batch.rows["publisher"]]


class _RepartitionBatch(msgspec.Struct, array_like=True):
    """All of one shard's events between two places in the events topic."""

    format: str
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
        return cls(BATCH_FORMAT, source, starts, delivery.offsets, delivery.arrived, *arrays, *names)

    def events(self) -> Events:
        """Raises `ValueError` unless they are whole and in our format."""
        if self.format != BATCH_FORMAT:
            raise ValueError(f"its format is {self.format}")
        rows, videos = np.frombuffer(self.rows, EVENT), PackedIds.read(self.videos)
        partition, offset = np.frombuffer(self.partition, np.int32), np.frombuffer(self.offset, np.int64)
        if not len(rows) == len(partition) == len(offset):
            raise ValueError("its columns differ in length")
        return Events(HashedEvents(rows, self.publishers, videos), partition, offset)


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
        room = self._writer.room(self._repartition.topic)
        for shard in self._repartition.ends:
            part = replace(delivery, events=events[rows[shard]] if shard in rows else NO_EVENTS)
            pairs = ((None, value) for value in _pack(self._source.id, self._offsets, part, room))
            self._writer.send(self._repartition.topic, pairs, partition=shard)
        self._offsets = delivery.offsets

    def is_commit_due(self) -> bool:
        return time.monotonic() >= self._commit_at

    def offsets_to_commit(self) -> Offsets:
        """The offsets to commit, once all before them is acknowledged."""
        self._writer.flush()
        self._commit_at = time.monotonic() + COMMIT_SECONDS
        return self._offsets


def _pack(source: str, starts: Offsets, delivery: Delivery, room: int) -> Iterator[bytes]:
    events = delivery.events
    if len(events) * EVENT.itemsize < _ROWS_SHARE * room or len(events) <= 1:
        value = msgspec.msgpack.encode(_RepartitionBatch.of(source, starts, delivery))
        if len(value) <= room or len(events) <= 1:
            yield value
            return
    first, second = events[: len(events) // 2], events[len(events) // 2 :]
    middle = starts | offsets_after(first.partition, first.offset)
    yield from _pack(source, starts, replace(delivery, events=first, offsets=middle), room)
    yield from _pack(source, middle, replace(delivery, events=second), room)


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
        self._offsets: Offsets = {}  # in the events topic, of what has been delivered
        self._missed = self._warned = False

    def read(self, offsets: Offsets, start: int) -> Generator[Delivery]:
        self._offsets, fall_back_at = offsets, 0.0
        with closing(self._cluster.reader(self._repartition, {self._shard: start})) as reader:
            while not self._stop.is_set():
                fetch = reader.read(READ_SECONDS, _BATCHES_AT_ONCE)
                for value, place in zip(fetch.values, fetch.offset.tolist(), strict=True):
                    yield from self._unpack(value or b"", place)
                if self._missed and time.monotonic() >= fall_back_at:
                    yield from self._fall_back()
                    fall_back_at = time.monotonic() + FALLBACK_SECONDS
                yield Delivery(NO_EVENTS, self._offsets, repartition=dict(reader.offsets))

    def _unpack(self, value: bytes, place: int) -> Iterator[Delivery]:
        try:
            batch = _decode(value)
            events = batch.events()
        except (msgspec.DecodeError, ValueError, RecursionError):
            if not self._warned:
                log.warning(
                    "%s holds batches of another release: shard %d reads their events from %s",
                    self._repartition.topic,
                    self._shard,
                    self._direct.watermarks.topic,
                )
            self._missed = self._warned = True
            return
        if batch.source == self._direct.watermarks.id:
            yield from self._read_directly(batch.starts)
            new = events.where(~events.before(self._offsets))
            self._offsets = furthest(self._offsets, batch.ends)
            yield Delivery(new, self._offsets, arrived=batch.arrived, repartition={self._shard: place + 1})

    def _fall_back(self) -> Iterator[Delivery]:
        """A batch that cannot be read does not say how far it went, so go as far as the events topic does."""
        source, now = self._direct.watermarks, None
        with suppress(Unreachable):
            now = self._cluster.watermarks([source.topic]).get(source.topic)
        if now and now.same_layout(source):  # else the shard is about to start again
            self._missed = False
            yield from self._read_directly(now.ends)

    def _read_directly(self, ends: Offsets) -> Iterator[Delivery]:
        """This shard's events that lie before `ends` and have not come yet."""
        gaps = {each: at for each, end in ends.items() if (at := self._offsets.get(each, 0)) < end}
        for missed in self._direct.between(gaps, {each: ends[each] for each in gaps}):
            mine = missed.events.where(shards_of(missed.events, len(self._repartition.ends)) == self._shard)
            self._offsets = self._offsets | missed.offsets
            yield Delivery(mine, self._offsets)
