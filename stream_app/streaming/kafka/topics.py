"""Our topics: their names, their creation, and a check of those that exist."""

import logging
from dataclasses import dataclass
from typing import Self

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.streaming.kafka.clients import admin_client

log = logging.getLogger(__name__)

CLUSTER_DEFAULT = -1  # Kafka's way to leave partitions or replicas to the cluster
POLICY = "cleanup.policy"
# Kafka's default of a day would hide a takedown from a worker that was stopped for a weekend.
KEEP_TOMBSTONES = {"delete.retention.ms": str(30 * 86400 * 1000)}
INPUTS = ("events", "catalog")
# The last record of each key stands for good in these. In the others, every record counts.
COMPACTED = ("catalog", "recommendations", "similar", "trending", "control")
ROLES = ("events", *COMPACTED, "rejected", "impressions", "shards")


@dataclass(frozen=True, slots=True)
class Topics:
    """The name of each topic, and of the consumer group."""

    events: str
    catalog: str
    recommendations: str
    similar: str
    trending: str
    rejected: str
    impressions: str
    control: str
    shards: str
    group: str

    @property
    def shards_group(self) -> str:
        """The consumer group that assigns shards to workers."""
        return f"{self.group}-shards"

    @classmethod
    def of(cls, settings: Settings) -> Self:
        prefix = f"{settings.name}-" if settings.name else ""
        names = {role: getattr(settings.topics, role) for role in (*ROLES, "group")}
        return cls(**{role: name if role in INPUTS else prefix + name for role, name in names.items()})


def worker_roles(settings: Settings) -> tuple[str, ...]:
    return tuple(role for role in ROLES if role != "similar" or settings.similar_lists)


def ensure_topics(settings: Settings, *roles: str) -> Topics:
    """Create the missing topics of those roles (all that a worker needs, if none) and check the rest."""
    topics = Topics.of(settings)
    roles = roles or worker_roles(settings)
    role_of = {getattr(topics, role): role for role in roles}
    with admin_client(settings) as admin:
        existing = set(admin.list_topics())
        _create(admin, settings, {name: role for name, role in role_of.items() if name not in existing})
        admin.wait_for_topics(role_of, timeout_ms=settings.kafka.connect_timeout * 1000)
        for name in sorted(existing & role_of.keys()):
            _check(admin, name, role_of[name])
    return topics


def _policy(role: str) -> str:
    return "compact" if role in COMPACTED else "delete"


def _create(admin: KafkaAdminClient, settings: Settings, role_of: dict[str, str]) -> None:
    if not role_of:
        return
    fixed = {"control": 1, "shards": settings.worker.shards}
    wanted = {
        name: {
            "num_partitions": fixed.get(role, settings.topics.partitions or CLUSTER_DEFAULT),
            "replication_factor": CLUSTER_DEFAULT,
            "configs": {POLICY: _policy(role)} | (KEEP_TOMBSTONES if role == "catalog" else {}),
        }
        for name, role in role_of.items()
    }
    for result in admin.create_topics(wanted, raise_errors=False)["topics"]:
        if not result["error_code"]:
            log.info("created the topic %s", result["name"])
        elif for_code(result["error_code"]) is not TopicAlreadyExistsError:  # else another was quicker
            denied = for_code(result["error_code"]) is TopicAuthorizationFailedError
            cause = "it is missing and we lack the ACL Create, or we lack every ACL on it" if denied else None
            raise CowatchError(
                f"cannot create the topic {result['name']}: {cause or result['error_message']}"
            )


def _check(admin: KafkaAdminClient, name: str, role: str) -> None:
    """Refuse a cleanup policy under which Kafka would drop records that we need."""
    resource = ConfigResource(ConfigResourceType.TOPIC, name, {POLICY: None})
    found = admin.describe_configs([resource], config_filter="all")["topic"][name].get(POLICY)
    if found is None:
        log.warning("not allowed to read the settings of the topic %s, so they are unchecked", name)
        return
    policy = _policy(role)
    if found["value"] == policy:
        return
    if found["config_source"] != "DYNAMIC_TOPIC_CONFIG" and _is_unused(admin, name):
        # Most often a client asked for it before we ran, and the cluster made it with its defaults.
        change = ConfigResource(ConfigResourceType.TOPIC, name, {POLICY: policy})
        if admin.alter_configs([change])["topic"][name] == "OK":
            log.warning("set %s=%s on the empty topic %s", POLICY, policy, name)
            return
    loss = "drop records once they are old" if policy == "compact" else "keep only each key's last record"
    fault = f"the topic {name} has {POLICY}={found['value']}, so Kafka would {loss}: set {POLICY}={policy}"
    if role == "catalog":  # others may own it, and we remember what we have read of it
        log.warning("%s", fault)
    else:
        raise CowatchError(f"{fault}, or name another topic in topics.{role}")


def _is_unused(admin: KafkaAdminClient, name: str) -> bool:
    (topic,) = admin.describe_topics([name])
    ends = {TopicPartition(name, each["partition_index"]): OffsetSpec.LATEST for each in topic["partitions"]}
    return not any(end.offset for end in admin.list_partition_offsets(ends).values())
