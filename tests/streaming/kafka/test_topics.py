import pytest
from kafka import KafkaProducer
from kafka.admin import ConfigResource

from stream_app import CowatchError, Settings
from stream_app.settings import load_settings
from stream_app.streaming.kafka.clients import admin_client, client_arguments
from stream_app.streaming.kafka.topics import Topics, ensure_topics


def policy(settings, topic):
    with admin_client(settings) as admin:
        configs = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return configs["topic"][topic]["cleanup.policy"]["value"]


def create(settings, topic, configs, records=0):
    with admin_client(settings) as admin:
        admin.create_topics({topic: {"configs": configs}}, wait_for_metadata=True)
    producer = KafkaProducer(**client_arguments(settings))
    for _ in range(records):
        producer.send(topic, key=b"k", value=b"v").get()
    producer.close()


def test_a_name_prefixes_what_we_write_and_not_what_we_read():
    topics = Topics.of(Settings(name="trial"))
    assert (topics.events, topics.catalog) == ("watch-events", "catalog")
    assert (topics.recommendations, topics.group) == ("trial-recommendations", "trial-cowatch")


def test_two_roles_cannot_share_a_topic():
    with pytest.raises(CowatchError, match="both named trending"):
        load_settings(topics={"recommendations": "trending"})


def test_missing_topics_are_created_with_their_policies_and_partitions(kafka_settings):
    settings = kafka_settings(topics={"partitions": 3}, worker={"shards": 2})
    topics = ensure_topics(settings)
    assert ensure_topics(settings) == topics
    assert (policy(settings, topics.recommendations), policy(settings, topics.events)) == (
        "compact",
        "delete",
    )
    with admin_client(settings) as admin:
        assert topics.similar not in admin.list_topics()
        described = admin.describe_topics([topics.events, topics.control, topics.shards])
    sizes = {topic["name"]: len(topic["partitions"]) for topic in described}
    assert sizes == {topics.events: 3, topics.control: 1, topics.shards: 2}


@pytest.mark.parametrize(
    ("role", "configs", "records"),
    [
        ("events", {"cleanup.policy": "compact"}, 0),
        ("recommendations", {"cleanup.policy": "compact,delete"}, 0),
        ("control", {}, 1),
    ],
)
def test_a_topic_that_would_lose_records_is_refused(kafka_settings, role, configs, records):
    settings = kafka_settings()
    create(settings, getattr(Topics.of(settings), role), configs, records)
    with pytest.raises(CowatchError, match=f"set cleanup.policy=.*topics.{role}"):
        ensure_topics(settings, role)


def test_an_empty_topic_with_the_clusters_defaults_is_made_compact(kafka_settings):
    settings = kafka_settings()
    topic = Topics.of(settings).recommendations
    create(settings, topic, {})
    ensure_topics(settings, "recommendations")
    assert policy(settings, topic) == "compact"


def test_a_catalogue_that_expires_is_left_alone_with_a_warning(kafka_settings, caplog):
    settings = kafka_settings()
    create(settings, settings.topics.catalog, {}, records=1)
    ensure_topics(settings, "catalog")
    assert "set cleanup.policy=compact" in caplog.text
    assert policy(settings, settings.topics.catalog) == "delete"
