"""The ACLs that a worker needs, checked as it starts: some are used only after a crash or a takedown."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient  # type: ignore[attr-defined]

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.streaming.kafka.librdkafka import ANSWER_SECONDS, result_of
from stream_app.streaming.kafka.topics import Topics, worker_roles

READ, WRITE, DESCRIBE = AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)

Needs = Mapping[str, list[Any]]  # operations, by the name of a topic or a group


def require_acls(admin: AdminClient, settings: Settings) -> None:
    """Raise an error that lists every ACL which Kafka says that we lack."""
    topics = Topics.of(settings)
    on_topics, on_groups = _topic_needs(settings), {topics.group: [READ], topics.shards_group: [READ]}
    asking: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": ANSWER_SECONDS}
    missing = [
        *_missing("topic", on_topics, admin.describe_topics(TopicCollection(list(on_topics)), **asking)),
        *_missing("group", on_groups, admin.describe_consumer_groups(list(on_groups), **asking)),
    ]
    if missing:
        raise CowatchError(f"Kafka's ACLs do not allow all that a worker needs. Grant {'; '.join(missing)}")


def _topic_needs(settings: Settings) -> Needs:
    """A worker reads back what it writes, to find what it wrote after its last snapshot."""
    unlike_outputs = {
        # Write on these two is only for writes over HTTP, whose caller is told if it is missing.
        "events": [READ],
        "catalog": [READ],
        "shards": [READ, WRITE] if settings.worker.shards > 1 else [READ],
        "impressions": [WRITE] if settings.http and settings.experiment.name else [DESCRIBE],
    }
    topics = Topics.of(settings)
    needs = {
        getattr(topics, role): unlike_outputs.get(role, [READ, WRITE]) for role in worker_roles(settings)
    }
    # A trial that could not see production's control topic would ignore its erasures and takedowns.
    return {settings.topics.control: [READ]} | needs


def _missing(kind: str, needs: Needs, answers: Mapping[str, Future[Any]]) -> Iterator[str]:
    for name, needed in needs.items():
        try:
            allowed = result_of(answers[name]).authorized_operations
        except KafkaException as error:
            allowed = [] if error.args[0].code() in _DENIED else None
        if allowed is None:
            continue  # it does not exist yet, or the broker does not say
        if lacking := [each.name.title() for each in needed if each not in allowed]:
            yield f"{' and '.join(lacking)} on the {kind} {name}"
