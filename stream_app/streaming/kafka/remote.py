"""A real cluster."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.streaming.kafka.clients import librdkafka_config, wait_for_broker
from stream_app.streaming.kafka.cluster import Offsets, Stopped, Unreachable, Watermarks
from stream_app.streaming.kafka.librdkafka import (
    ANSWER_SECONDS,
    KafkaGroup,
    KafkaReader,
    KafkaWriter,
    result_of,
)
from stream_app.streaming.kafka.topics import Topics, ensure_topics

_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)


class KafkaCluster:
    """See `Cluster`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._config: dict[str, Any] = librdkafka_config(settings) | {
            "logger": logging.getLogger("kafka"),
            "allow.auto.create.topics": False,  # they would get the wrong cleanup policy
            "topic.metadata.refresh.interval.ms": 30_000,  # how soon a group hears of new partitions
            "socket.keepalive.enable": True,
        }
        self._admin = AdminClient(self._config)

    def prepare(self, settings: Settings, stop: threading.Event) -> None:
        while wait_for_broker(settings, stop):
            try:
                ensure_topics(settings)
            except CowatchError:
                if self.answers():  # else it went away meanwhile
                    raise
            else:
                return
        raise Stopped

    def answers(self) -> bool:
        try:
            result_of(self._admin.describe_cluster(request_timeout=ANSWER_SECONDS))
        except KafkaException:
            return False
        return True

    def watermarks(self, topics: Iterable[str]) -> dict[str, Watermarks]:
        self._admin.poll(0)  # or its log lines would pile up
        try:
            found = self._describe(list(topics))
            places = [TopicPartition(each.name, part.id) for each in found for part in each.partitions]
            starts = self._offsets(places, OffsetSpec.earliest())
            written = self._offsets(places, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED)
            ends = self._offsets(places, OffsetSpec.latest())  # last, so that new records do not seem held
        except KafkaException as error:
            cause = error.args[0].str()
            raise Unreachable(f"cannot reach Kafka at {self._settings.broker} ({cause})") from error
        return {
            each.name: Watermarks(
                each.name,
                str(each.topic_id),
                starts[each.name],
                ends[each.name],
                _held(written[each.name], ends[each.name]),
            )
            for each in found
        }

    def reader(self, watermarks: Watermarks, offsets: Offsets) -> KafkaReader:
        # The client insists on a group, though a reader never joins it.
        return KafkaReader(self._config | {"group.id": Topics.of(self._settings).group}, watermarks, offsets)

    def writer(self, stop: threading.Event) -> KafkaWriter:
        return KafkaWriter(self._config | {"compression.type": self._settings.kafka.compression}, stop)

    def join(
        self,
        group: str,
        topic: str,
        member: str | None,
        on_assign: Callable[[set[int]], None],
        on_revoke: Callable[[set[int], bool], None],
    ) -> KafkaGroup:
        timeout = round(self._settings.worker.session_timeout * 1000)
        # Members learn of a rebalance with a heartbeat, so a short interval makes a quick handover.
        config = {"group.id": group, "session.timeout.ms": timeout, "heartbeat.interval.ms": timeout // 10}
        if member:
            config["group.instance.id"] = member
        return KafkaGroup(self._config | config, topic, on_assign, on_revoke)

    def report(self, group: str, topic: str, offsets: Offsets) -> None:
        request = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, *at) for at in offsets.items()])
        with suppress(KafkaException):
            answers = self._admin.alter_consumer_group_offsets([request], request_timeout=ANSWER_SECONDS)
            result_of(answers[group])

    def _describe(self, topics: list[str]) -> list[Any]:
        answers = self._admin.describe_topics(TopicCollection(topics), request_timeout=ANSWER_SECONDS)
        found = []
        for answer in answers.values():
            try:
                found.append(result_of(answer))
            except KafkaException as error:
                if error.args[0].code() not in _ABSENT:
                    raise
        return found

    def _offsets(
        self,
        places: list[TopicPartition],
        which: OffsetSpec,
        isolation: IsolationLevel = IsolationLevel.READ_COMMITTED,
    ) -> dict[str, Offsets]:
        offsets: dict[str, Offsets] = {}
        if places:
            answers = self._admin.list_offsets(
                dict.fromkeys(places, which),
                isolation_level=isolation,
                request_timeout=ANSWER_SECONDS,
            )
            for place, answer in answers.items():
                offsets.setdefault(place.topic, {})[place.partition] = result_of(answer).offset
        return offsets


def _held(written: Offsets, readable: Offsets) -> Offsets:
    return {each: end - readable[each] for each, end in written.items() if end > readable[each]}
