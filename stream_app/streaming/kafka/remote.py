"""A real cluster."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable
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
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.streaming.kafka.acls import require_acls
from stream_app.streaming.kafka.clients import librdkafka_config, wait_for_broker
from stream_app.streaming.kafka.cluster import MAX_BATCH_BYTES, Offsets, Stopped, Unreachable, Watermarks
from stream_app.streaming.kafka.librdkafka import (
    ANSWER_SECONDS,
    KafkaGroup,
    KafkaReader,
    KafkaWriter,
    result_of,
)
from stream_app.streaming.kafka.topics import Topics, ensure_topics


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
        self.denied: set[str] = set()  # the topics that `watermarks` left out for want of an ACL
        self._limits: dict[str, int] = {}

    def prepare(self, settings: Settings, stop: threading.Event) -> None:
        while wait_for_broker(settings, stop):
            try:
                require_acls(self._admin, settings)  # first, since a topic that we may not see seems missing
                ensure_topics(settings)
                require_acls(self._admin, settings)  # Kafka says nothing of a topic until it exists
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

    def writer(self, topics: Collection[str], stop: threading.Event) -> KafkaWriter:
        config = self._config | {"compression.type": self._settings.kafka.compression}
        limits = self.message_limits(topics)
        # If we may not read a topic's settings, halving finds its limit within a few tries.
        return KafkaWriter(
            config, limits, lambda topic: self._limits.update({topic: limits[topic] // 2}), stop
        )

    def message_limits(self, topics: Collection[str]) -> dict[str, int]:
        """Each topic's `max.message.bytes`, or our last guess at it."""
        asked = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
        for topic, answer in self._admin.describe_configs(asked, request_timeout=ANSWER_SECONDS).items():
            with suppress(KafkaException, KeyError):
                self._limits[topic.name] = int(result_of(answer)["max.message.bytes"].value)
        return {topic: min(MAX_BATCH_BYTES, self._limits.get(topic, MAX_BATCH_BYTES)) for topic in topics}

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
        for topic, answer in answers.items():
            try:
                found.append(result_of(answer))
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    self.denied.add(topic)
                elif error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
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
