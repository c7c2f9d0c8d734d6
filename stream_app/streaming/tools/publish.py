"""Sending events and catalogue records to their topics."""

import gc
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import cycle
from typing import Self

from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError
from kafka.partitioner.default import murmur2

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, EventBatch, EventLog, encode_catalog, encode_events, event_keys
from stream_app.progress import progress_bar
from stream_app.settings import Settings
from stream_app.streaming.kafka.clients import (
    REMINDER_SECONDS,
    client_arguments,
    kafka_errors,
    wait_for_broker,
)
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics

logger = logging.getLogger(__name__)

IN_FLIGHT = 20_000  # records that may wait for Kafka's acknowledgement, which bounds the memory
DELIVERY_SECONDS = 120  # long enough for a broker's restart


class Sender:
    """Writes to the input topics, and creates one if need be. A call returns once Kafka has it all.

    Records are stamped with the time of sending: with the event's own, retention would delete old history.
    """

    def __init__(self, settings: Settings) -> None:
        wait_for_broker(settings)
        self._settings, self._topics = settings, Topics.of(settings)
        self._producers: dict[str, KafkaProducer] = {}  # by role; only a topic that is used needs an ACL

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for producer in self._producers.values():
            with suppress(KafkaTimeoutError):  # records wait only after an error or an interruption
                producer.close(timeout=0)

    def send_events(self, batch: EventBatch) -> None:
        self._send("events", list(zip(event_keys(batch), encode_events(batch), strict=True)))

    def send_log(self, log: EventLog) -> None:
        sent = 0
        with progress_bar("sending", log.count) as bar, _no_collection():
            for batch in log.batches():
                try:
                    self.send_events(batch)
                except CowatchError as error:
                    raise CowatchError(f"{error}. At least the first {sent:,} events were sent") from error
                sent += len(batch)
                bar.update(len(batch))

    def send_catalog(self, records: Iterable[CatalogRecord]) -> None:
        self._send("catalog", [encode_catalog(record) for record in records])

    def _send(self, role: str, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        with kafka_errors(self._settings):
            topic, producer = getattr(self._topics, role), self._producer(role)
            partitions = len(producer.partitions_for(topic))
            in_turn = cycle(range(partitions))
            for start in range(0, len(messages), IN_FLIGHT):
                deliveries = [
                    producer.send(
                        topic, value, key, partition=_hash(key) % partitions if key else next(in_turn)
                    )
                    for key, value in messages[start : start + IN_FLIGHT]
                ]
                self._flush(producer)
                for delivery in deliveries:
                    if delivery.failed():
                        raise delivery.exception

    def _producer(self, role: str) -> KafkaProducer:
        if role not in self._producers:
            settings, codec = self._settings, self._settings.kafka.compression
            topic = getattr(ensure_topics(settings, role), role)
            limit = KafkaCluster(settings).message_limits([topic])[topic]
            self._producers[role] = KafkaProducer(
                **client_arguments(settings),
                compression_type=None if codec == "none" else codec,
                batch_size=limit // 2,  # with a codec, the client can only guess at a batch's size
                linger_ms=1000,  # each call ends with a flush
                delivery_timeout_ms=DELIVERY_SECONDS * 1000,
                enable_idempotence=True,  # a retry neither repeats nor reorders
                metrics_enabled=False,
            )
        return self._producers[role]

    def _flush(self, producer: KafkaProducer) -> None:
        while True:
            with suppress(KafkaTimeoutError):
                return producer.flush(REMINDER_SECONDS)
            logger.warning("Kafka at %s does not acknowledge what we sent: retrying", self._settings.broker)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Each record has a future. They form no cycles, yet collecting them would take half of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@lru_cache(maxsize=1 << 16)
def _hash(key: bytes) -> int:
    """As Kafka's default partitioner has it. Kept, because kafka-python works it out in Python each time."""
    return murmur2(key) & 0x7FFFFFFF
