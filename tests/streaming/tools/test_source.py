import json

import pytest
from confluent_kafka import Producer

from stream_app import CowatchError
from stream_app.events import encode_events, events_of
from stream_app.model.ids import hash_id
from stream_app.streaming.control.commands import EraseCommand, send_commands
from stream_app.streaming.kafka.clients import admin_client, librdkafka_config
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.tools.source import read_topic, sample_topic

T = 1.7e9


@pytest.fixture
def settings(kafka_settings):
    settings = kafka_settings(topics={"partitions": 3})
    ensure_topics(settings, "events")
    return settings


def produce(producer, settings, partition, seconds, video="v"):
    for second in seconds:
        event = {"viewer_id": "u", "video_id": f"{video}{second}", "timestamp": T + second}
        producer.produce(settings.topics.events, json.dumps(event), partition=partition)
    assert producer.flush(30) == 0


def videos(settings, *bounds):
    with read_topic(settings, settings.topics.events, *bounds) as log:
        return [video for batch in log.batches() for video in batch.video]


def test_a_time_range_comes_in_event_order_whatever_the_partitions_order(settings):
    producer = Producer(librdkafka_config(settings))
    produce(producer, settings, 0, [9, 1, 5, 2])
    produce(producer, settings, 2, [4, 3, 6])
    assert videos(settings, T + 2, T + 6) == ["v2", "v3", "v4", "v5"]
    with pytest.raises(CowatchError, match="no usable event in that time"):
        videos(settings, T + 10, None)


def test_unusable_messages_are_counted_by_reason(settings):
    producer = Producer(librdkafka_config(settings))
    for value in (b"\xff{", None, b'{"viewer_id": "u"}'):
        producer.produce(settings.topics.events, value)
    produce(producer, settings, 0, [1])
    with read_topic(settings, settings.topics.events) as log:
        assert (log.count, log.rejected.total()) == (1, 3)


def test_aborted_and_open_transactions_are_not_read(settings):
    producer = Producer(librdkafka_config(settings) | {"transactional.id": settings.name})
    producer.init_transactions(30)
    for seconds, end in [([1], producer.abort_transaction), ([2], producer.commit_transaction), ([3], None)]:
        producer.begin_transaction()
        produce(producer, settings, 0, seconds)
        if end:
            end(30)
    assert videos(settings) == ["v2"]
    producer.abort_transaction(30)
    assert videos(settings) == ["v2"]


def test_a_sample_is_the_newest_of_every_partition_up_to_the_limit(settings):
    assert sample_topic(settings, settings.topics.events, 5) == []
    producer = Producer(librdkafka_config(settings))
    produce(producer, settings, 0, range(10), "a")
    produce(producer, settings, 1, [0], "b")
    sample = sample_topic(settings, settings.topics.events, 4)
    assert {json.loads(value)["video_id"] for value in sample} == {"a7", "a8", "a9", "b0"}


def test_a_missing_topic_is_named_and_not_created(kafka_settings):
    settings = kafka_settings()
    with pytest.raises(CowatchError, match=f"no topic {settings.topics.events}"):
        read_topic(settings, settings.topics.events)
    with admin_client(settings) as admin:
        assert settings.topics.events not in admin.list_topics()


def test_published_feedback_is_read_back_from_the_topic(settings):
    kinds = [{"type": name, "video_id": "a"} for name in ("play", "like", "dislike", "forget")]
    kinds += [{"type": "impression", "videos": ["a", "b"]}, {"type": "identify", "previous_id": "cookie"}]
    events = [{"viewer_id": f"u{n}", "timestamp": T + n} | kind for n, kind in enumerate(kinds)]
    batch, _ = events_of(events, settings.events, T)
    with Sender(settings) as sender:
        sender.send_events(batch)
    with read_topic(settings, settings.topics.events) as log:
        assert (log.count, log.play_count) == (6, 1)
        assert encode_events(next(log.batches())) == encode_events(batch)


def test_an_erased_viewers_earlier_id_is_left_out_too_but_no_other_known_viewer(settings):
    plays = [{"viewer_id": viewer, "video_id": viewer, "timestamp": T} for viewer in ("cookie", "housemate")]
    logins = [
        {"type": "identify", "previous_id": previous, "viewer_id": viewer, "timestamp": T + n}
        for n, (previous, viewer) in enumerate([("tv", "housemate"), ("cookie", "u"), ("housemate", "u")])
    ]
    producer = Producer(librdkafka_config(settings))
    for event in plays + logins:
        producer.produce(settings.topics.events, json.dumps(event))
    producer.flush()
    send_commands(settings, [EraseCommand("default", hash_id("u"), T + 10, settings.topics.events)])
    with read_topic(settings, settings.topics.events) as log:
        assert [video for batch in log.batches() for video in batch.plays().video] == ["housemate"]
