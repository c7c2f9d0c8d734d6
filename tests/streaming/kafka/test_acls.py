"""The ACLs that docs/topics.md lists, against Kafka's own authorizer."""

import asyncio
import json

import pytest
from aiohttp import ClientSession
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from stream_app import CowatchError
from stream_app.events import encode_events
from stream_app.streaming.kafka.local_broker import HOST, free_port
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience, describe, limit_messages, published, wait_for

USERS = ["worker", "careless", "inspector", "publisher", "operator"]
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"


@pytest.fixture(scope="module")
def guarded(local_broker):
    """Its plain listener may do anything. On the other, users may do only what they are granted."""
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": " ".join(
            [PLAIN, *(f'user_{user}="{user}"' for user in USERS), ";"]
        ),
    }
    return local_broker(listeners={"SASL_PLAINTEXT": free_port()}, properties=properties)


@pytest.fixture
def service(make_service, guarded):
    service = make_service(address=guarded.address)
    ensure_topics(service.settings())
    return service


@pytest.fixture
def log_in(guarded):
    """Grants a user operations, by topic and by group, and returns that user's settings."""
    admin = AdminClient({"bootstrap.servers": guarded.address, "log_level": 2})

    def grant(user, topics, groups=()):
        rules = [
            (ResourceType.TOPIC, name, each) for name, allowed in topics.items() for each in allowed.split()
        ]
        rules += [(ResourceType.GROUP, name, "READ") for name in groups]
        allow = AclPermissionType.ALLOW
        bindings = [
            AclBinding(
                kind, name, ResourcePatternType.LITERAL, f"User:{user}", "*", AclOperation[each], allow
            )
            for kind, name, each in rules
        ]
        for answer in admin.create_acls(bindings).values():
            answer.result()
        resource, name, *_ = rules[-1]  # the broker applies them in order, a moment after it has answered
        last = AclBindingFilter(
            resource, name, ResourcePatternType.ANY, f"User:{user}", None, AclOperation.ANY, allow
        )
        wait_for(lambda: admin.describe_acls(last).result())
        address = f"{HOST}:{guarded.ports['SASL_PLAINTEXT']}"
        return {"broker": address, "kafka": {"tls": False, "username": user, "password": user}}

    return grant


def as_the_manual_says(topics):
    both = topics.recommendations, topics.trending, topics.rejected, topics.control
    read = topics.events, topics.catalog, topics.shards, "cowatch-control"
    granted = (
        dict.fromkeys(both, "READ WRITE") | dict.fromkeys(read, "READ") | {topics.impressions: "DESCRIBE"}
    )
    return granted, [topics.group, topics.shards_group]


def test_the_listed_acls_are_enough_even_to_find_a_size_limit_that_cannot_be_read(service, log_in):
    limit_messages(service, "recommendations", 200_000)
    user = log_in("worker", *as_the_manual_says(service.topics))
    service.send(audience(5000, videos=400))
    service.send_values([b"unusable"], [0])
    describe(service, "v1", None)
    model = service.run_until_idle(**user)  # which reads its outputs back each time that a write is refused
    assert service.lists() == published(model) and len(service.lists()) > 350
    assert service.records("rejected") and service.records("control")


def test_only_a_post_of_events_needs_write_on_their_topic(service, log_in):
    token, events = "token-for-everything", [{"viewer_id": "u", "video_id": "v", "timestamp": 1_700_000_000}]
    user = log_in("worker", *as_the_manual_says(service.topics))

    async def run():
        async with (
            Worker(service.settings(**user, http="127.0.0.1:0", serving={"token": token})) as worker,
            ClientSession(worker.url, headers={"Authorization": f"Bearer {token}"}) as session,
        ):
            await worker.idle()
            refused = await session.post("/v1/events", json=events)
            assert refused.status == 503 and "authorization failed" in await refused.text()
            await asyncio.to_thread(log_in, "worker", {service.topics.events: "WRITE"})
            while (await session.post("/v1/events", json=events)).status != 200:
                await asyncio.sleep(0.1)

    asyncio.run(run())
    assert len(service.records("events")) == 1


def test_a_worker_names_every_missing_acl_as_it_starts(service, log_in):
    topics = service.topics
    granted, _ = as_the_manual_says(topics)
    del granted["cowatch-control"], granted[topics.rejected]
    user = log_in("careless", granted | {topics.recommendations: "WRITE"}, [topics.group])
    with pytest.raises(CowatchError) as refusal:
        service.run_until_idle(**user)
    assert set(str(refusal.value).partition("Grant ")[2].split("; ")) == {
        "Read on the topic cowatch-control",
        f"Read on the topic {topics.recommendations}",
        f"Read and Write on the topic {topics.rejected}",
        f"Read on the group {topics.shards_group}",
    }


def test_publish_and_inspect_need_only_the_events_topic(service, log_in, cowatch, monkeypatch, caplog):
    events, file = service.topics.events, service.folder / "events.jsonl"
    file.write_bytes(b"\n".join(encode_events(audience(50, videos=5))))
    publisher, inspector = log_in("publisher", {events: "WRITE"}), log_in("inspector", {events: "READ"})
    with monkeypatch.context() as user:
        user.setattr(service, "tree", service.tree | publisher)
        assert "Sent 50 events" in cowatch(service, "publish", file)
        user.setattr(service, "tree", service.tree | inspector)
        assert (
            json.loads(cowatch(service, "inspect", "--topic", events, "--json").splitlines()[-1])["events"]
            == 50
        )
        cowatch(service, "replay", "--topic", events)
        assert "its erasures and takedowns are not applied" in caplog.text


def test_an_operators_commands_need_no_more_than_the_manual_lists(service, log_in, cowatch, monkeypatch):
    topics = service.topics
    granted = {topics.control: "WRITE", topics.shards: "DESCRIBE", topics.events: "DESCRIBE"}
    with monkeypatch.context() as user:
        user.setattr(
            service, "tree", service.tree | log_in("operator", granted | {topics.recommendations: "READ"})
        )
        for command in (["freeze", "p0"], ["republish"], ["tail", "--once"]):
            cowatch(service, *command)
        assert "could not check that p0 exists" in cowatch(service, "erase", "--publisher", "p0", "--yes")
    assert [each.key for each in service.records("control")] == [b"freeze/p0", b"republish/", b"erase/p0"]
