"""A reader, a writer and a group member on librdkafka, whose threads do the work for each record."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from stream_app.errors import CowatchError
from stream_app.streaming.kafka.cluster import (
    READ_RECORDS,
    Fetch,
    Offsets,
    Pair,
    Reopen,
    Stopped,
    Unreachable,
    Watermarks,
    offsets_after,
)

log = logging.getLogger(__name__)

# So few records, come since the last read, are the live flow and no backlog.
TRICKLE_RECORDS = 256
# How long a writer that was told to stop still waits for acknowledgements.
GRACE_SECONDS = 5.0
ANSWER_SECONDS = 3.0

_READING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",  # the default jumps over what is missing, and says nothing
    "isolation.level": "read_committed",
    "enable.partition.eof": True,  # offsets have gaps, so only this tells that a partition is read
    "session.timeout.ms": 6000,  # it has no session, but `close` may wait this long for a coordinator
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,  # by default a full queue rests for a second, and runs dry
    # Not below a producer's batch: a fetch would then serve one partition only, and the merge hoard the rest.
    "max.partition.fetch.bytes": 1 << 20,
    "queued.max.messages.kbytes": 32 << 10,
}
_WRITING = {
    "enable.idempotence": True,  # retries keep their order, so a key's last message stands
    "message.timeout.ms": 0,  # never give up: what is not acknowledged is not saved either
    "partitioner": "murmur2_random",  # as Java and kafka-python place keys
    "linger.ms": 20,
    "queue.buffering.max.kbytes": 64 << 10,
    "delivery.report.only.error": True,
}
_TOPIC_GONE = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}
_REFUSED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._FATAL,
}


def result_of(future: Future[Any]) -> Any:
    """The answer to an admin request.

    `result` would raise the exception that the future holds. Its traceback would then hold the future, and
    that cycle every caller's frame, with the shard and its model.
    """
    if error := future.exception():
        raise KafkaException(*error.args)
    return future.result()


def room_within(limit: int) -> int:
    """Of a `max.message.bytes`, what is left beside the framing, and a codec that makes its input longer."""
    return max(1, int(0.95 * limit) - 128)


class KafkaReader:
    def __init__(self, config: dict[str, Any], watermarks: Watermarks, offsets: Offsets) -> None:
        self.offsets = dict(offsets)
        self._topic, self.ends = watermarks.topic, watermarks.ends
        self._drained: set[int] = set()
        self.paused: set[int] = set()
        self._consumer = Consumer(config | _READING)
        self._consumer.assign([TopicPartition(watermarks.topic, *place) for place in offsets.items()])

    def read(self, seconds: float, most: int = READ_RECORDS) -> Fetch:
        messages = self._consumer.consume(most, seconds)
        if notices := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        fetch = Fetch.of(messages, Message)
        moved = offsets_after(fetch.partition, fetch.offset)
        self.offsets |= moved
        self._drained -= moved.keys()
        for notice in notices:
            self._handle(notice)
        return fetch

    def backlogged(self) -> set[int]:
        known, self.ends = self.ends, {partition: self._end(partition) for partition in self.offsets}
        return {
            partition
            for partition, offset in self.offsets.items()
            if partition not in self._drained
            and offset < max(known[partition], self.ends[partition] - TRICKLE_RECORDS)
        }

    def pause(self, partitions: Collection[int]) -> None:
        paused = set(partitions)
        if paused != self.paused:
            self._consumer.pause(self._places(paused - self.paused))
            self._consumer.resume(self._places(self.paused - paused))
            self.paused = paused

    def close(self) -> None:
        self._consumer.close()

    def _end(self, partition: int) -> int:
        (place,) = self._places([partition])
        _, heard = self._consumer.get_watermark_offsets(place, cached=True)
        return max(heard, self.ends[partition])

    def _places(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]

    def _handle(self, notice: Any) -> None:
        error, partition = notice.error(), notice.partition()
        if error.code() == KafkaError._PARTITION_EOF:
            if notice.offset() >= self.offsets[partition]:
                self.offsets[partition] = notice.offset()
                self._drained.add(partition)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET or error.code() in _TOPIC_GONE:
            raise Reopen(f"the topic {self._topic} no longer holds what we were about to read")
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            pass  # the client looks for its group's coordinator, though a reader has no use for it
        elif error.code() in _REFUSED:
            raise CowatchError(f"cannot read the topic {self._topic}: {error.str()}")
        else:
            log.warning("reading the topic %s: %s", self._topic, error.str())


class KafkaWriter:
    """`limits` is each topic's `max.message.bytes`. `on_too_large` is told of a topic that takes less."""

    def __init__(
        self,
        config: dict[str, Any],
        limits: Mapping[str, int],
        on_too_large: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        self._limits, self._on_too_large, self._stop = limits, on_too_large, stop
        self._give_up_at: float | None = None
        self._failures: list[tuple[KafkaError, str]] = []
        failures = self._failures  # a callback that held `self` would keep the producer's threads alive
        report = {"on_delivery": lambda error, message: failures.append((error, message.topic()))}
        batching = {"batch.size": min(map(self.room, limits))}  # Kafka's limit is on the batch
        self._producer = Producer(config | _WRITING | batching | report)

    def send(
        self,
        topic: str,
        pairs: Iterable[Pair],
        *,
        partition: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        options: dict[str, Any] = {} if partition is None else {"partition": partition}
        if headers:
            options["headers"] = dict(headers)
        produce = self._producer.produce
        for key, value in pairs:
            while True:
                try:
                    produce(topic, value, key, **options)
                except BufferError:
                    self.flush()
                    continue
                except KafkaException as error:
                    self._fail(error.args[0], topic)
                break

    def room(self, topic: str) -> int:
        return room_within(self._limits[topic])

    def flush(self) -> None:
        while self._producer.flush(0.1):
            if self._stop.is_set():
                self._give_up_at = self._give_up_at or time.monotonic() + GRACE_SECONDS
                if time.monotonic() > self._give_up_at:
                    raise Stopped
        while self._failures:
            self._fail(*self._failures.pop())

    def close(self) -> None:
        self._producer.purge()
        self._producer.close()

    def _fail(self, error: KafkaError, topic: str) -> None:
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            self._on_too_large(topic)
            raise Reopen(f"a write was larger than the max.message.bytes of the topic {topic}")
        if error.code() in _TOPIC_GONE or error.code() == KafkaError._FATAL:
            raise Reopen(f"a write to the topic {topic} failed: {error.str()}")
        raise CowatchError(f"cannot write to the topic {topic}: {error.str()}")


class KafkaGroup:
    def __init__(
        self,
        config: dict[str, Any],
        topic: str,
        on_assign: Callable[[set[int]], None],
        on_revoke: Callable[[set[int], bool], None],
    ) -> None:
        # Sticky, so that a worker that joins takes only what it must, and the others never pause.
        sharing = {"partition.assignment.strategy": "cooperative-sticky", "enable.auto.commit": False}
        self._config, self._topic = config | sharing, topic
        self._on_assign, self._on_revoke = on_assign, on_revoke
        self._held: set[int] = set()
        self._join()

    def poll(self, seconds: float) -> None:
        try:
            message = self._consumer.poll(seconds)
            error = None if message is None else message.error()
        except KafkaException as raised:
            error = raised.args[0]
        if not error:
            return
        if error.fatal() or error.code() in (KafkaError._FATAL, KafkaError.FENCED_INSTANCE_ID):
            # A commit that waited out an outage names our former self, and the client takes Kafka's
            # refusal for a rival with our name. Only a new client can go on.
            log.warning("joining the workers' group anew: %s", error.str())
            self._revoke(set(self._held), lost=True)
            with suppress(KafkaException):
                self._consumer.close()
            self._join()
        elif error.code() in _REFUSED:
            raise CowatchError(f"cannot stay in the workers' consumer group: {error.str()}")

    def commit(self, offsets: Offsets, note: str = "") -> None:
        places = [TopicPartition(self._topic, *place, metadata=note) for place in offsets.items()]
        with suppress(KafkaException):
            self._consumer.commit(offsets=places, asynchronous=True)

    def committed(self, partitions: Iterable[int]) -> dict[int, tuple[int, str]]:
        asked = [TopicPartition(self._topic, partition) for partition in partitions]
        try:
            places = self._consumer.committed(asked, ANSWER_SECONDS)
        except KafkaException as error:
            raise Unreachable(error.args[0].str()) from error
        return {each.partition: (each.offset, each.metadata or "") for each in places if each.offset >= 0}

    def close(self) -> None:
        # A static member keeps its place on `close`, and its partitions would wait for the timeout.
        with suppress(KafkaException):
            self._consumer.unsubscribe()
            deadline = time.monotonic() + ANSWER_SECONDS
            while self._consumer.memberid() and time.monotonic() < deadline:  # cleared as it leaves
                self._consumer.poll(0.02)
        self._consumer.close()

    def _join(self) -> None:
        self._consumer = Consumer(self._config)
        self._consumer.subscribe(
            [self._topic],
            on_assign=self._assign,
            on_revoke=lambda _, places: self._revoke({place.partition for place in places}, lost=False),
            on_lost=lambda _, places: self._revoke({place.partition for place in places}, lost=True),
        )

    def _assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        partitions = {place.partition for place in places}
        with suppress(KafkaException):  # a client that is fenced refuses, and `poll` hears of that next
            consumer.incremental_assign(
                [TopicPartition(self._topic, each, OFFSET_END) for each in partitions]
            )
            consumer.pause(places)
            self._held |= partitions
            self._on_assign(partitions)

    def _revoke(self, partitions: set[int], lost: bool) -> None:
        self._held -= partitions
        self._on_revoke(partitions, lost)
