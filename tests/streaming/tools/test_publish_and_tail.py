import json
import time

import msgspec
import pytest
from click.testing import CliRunner
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition

from stream_app.cli import main
from stream_app.demo.audience import Audience
from stream_app.messages import Neighbor, VideoList, join_key
from stream_app.streaming.kafka.clients import admin_client, librdkafka_config
from stream_app.streaming.kafka.topics import Topics, ensure_topics
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.tools.source import read_topic
from stream_app.streaming.tools.tail import describe, open_tail

CODECS = ["gzip", "snappy", "lz4", "zstd"]


def cowatch(settings, *arguments):
    topics = {
        "COWATCH_TOPICS_EVENTS": settings.topics.events,
        "COWATCH_TOPICS_CATALOG": settings.topics.catalog,
    }
    env = {"COWATCH_BROKER": settings.broker, "COWATCH_NAME": settings.name, **topics}
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def records(settings, topic):
    """All that a topic holds, as a plain consumer sees it."""
    consumer = KafkaConsumer(
        bootstrap_servers=settings.broker, auto_offset_reset="earliest", fetch_max_wait_ms=50
    )
    consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
    found = [next(consumer) for _ in range(sum(consumer.end_offsets(list(consumer.assignment())).values()))]
    consumer.close()
    return found


def put_lists(settings, lists, **config):
    """Publishes (publisher, video, first neighbour or None for a removal)."""
    topic = ensure_topics(settings, "recommendations").recommendations
    producer = Producer(librdkafka_config(settings) | config)
    if "transactional.id" in config:
        producer.init_transactions(30)
        producer.begin_transaction()
    for publisher, video, first in lists:
        neighbors = [Neighbor(first, 0.5, "watched-next")] * 20
        listed = VideoList(publisher_id=publisher, video_id=video, as_of=60, version="1", neighbors=neighbors)
        producer.produce(topic, first and msgspec.json.encode(listed), join_key(publisher, video))
    assert producer.flush(30) == 0
    return producer


def test_a_file_is_sent_in_time_order_and_stamped_with_the_time_of_sending(kafka_settings, tmp_path):
    settings, started = kafka_settings(), time.time()
    (tmp_path / "events.csv").write_text(
        "user,item,time\nann,007,1000000300\nbob,b,1000000100\n,c,1000000200\n"
    )
    (tmp_path / "titles.csv").write_text("video_id,title\n007,Licence\n")
    result = cowatch(settings, "publish", tmp_path / "events.csv", "--catalog", tmp_path / "titles.csv")
    assert "Sent 3 events" in result.stdout

    events = records(settings, settings.topics.events)
    sent = [(event.key, json.loads(event.value)["video_id"]) for event in events]
    assert sent == [(b"bob", "b"), (None, "c"), (b"ann", "007")]
    assert min(event.timestamp for event in events) >= int(started * 1000)
    (record,) = records(settings, settings.topics.catalog)
    assert (record.key, json.loads(record.value)["title"]) == (b"default/007", "Licence")


def test_nothing_is_sent_if_either_file_is_unusable(kafka_settings, tmp_path):
    settings = kafka_settings()
    ensure_topics(settings, "catalog")
    (tmp_path / "titles.csv").write_text("video_id,title\n007,Licence\n")
    result = cowatch(settings, "publish", tmp_path / "missing.csv", "--catalog", tmp_path / "titles.csv")
    assert result.exit_code == 1 and "missing.csv" in result.stderr
    assert records(settings, settings.topics.catalog) == []


def test_a_record_that_kafka_refuses_is_an_error(kafka_settings, tmp_path):
    settings = kafka_settings()
    with admin_client(settings) as admin:
        admin.create_topics({settings.topics.events: {"configs": {"max.message.bytes": "70"}}})
    (tmp_path / "events.csv").write_text("user,item,time\nann,a,1000000300\n")
    result = cowatch(settings, "publish", tmp_path / "events.csv")
    assert result.exit_code == 1 and "size" in result.stderr


def test_a_viewer_goes_to_the_partition_that_other_producers_choose(kafka_settings):
    settings = kafka_settings(topics={"partitions": 5})
    plays = Audience().watch(200, 1.7e9, 1.8e9)
    with Sender(settings) as sender:
        sender.send_events(plays)
    other = Producer(librdkafka_config(settings) | {"partitioner": "murmur2"})
    for viewer in plays.viewer:
        other.produce(settings.topics.events, b"", viewer)
    assert other.flush(30) == 0
    places = {(record.key, record.partition) for record in records(settings, settings.topics.events)}
    assert len(places) == len(set(plays.viewer)) and {partition for _, partition in places} == set(range(5))


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_is_written_and_read(kafka_settings, codec):
    settings = kafka_settings(kafka={"compression": codec})
    with Sender(settings) as sender:
        sender.send_events(Audience().watch(300, 1.7e9, 1.7e9 + 300))
    with read_topic(settings, settings.topics.events) as log:
        assert log.count == 300
    # Over a megabyte in one batch, which is more than some decoders make room for.
    large = {"compression.type": codec, "batch.size": 4 << 20, "message.max.bytes": 4 << 20, "linger.ms": 100}
    put_lists(settings, [("p", f"v{n}", "next") for n in range(1500)], **large)
    with open_tail(settings) as tail:
        assert len(list(tail.current())) == 1500


def test_tail_starts_with_a_videos_current_list_and_then_follows_it(kafka_settings):
    settings = kafka_settings()
    put_lists(settings, [("p", "a", "old"), ("p", "b", "other"), ("p", "a", "new"), ("q/r", "a", "theirs")])
    with open_tail(settings, publisher="p", video="a") as tail:
        assert [describe(each, 1) for each in tail.current()] == [
            "1970-01-01T00:01:00Z p/a -> new (0.50 watched-next)"
        ]
        put_lists(settings, [("p", "a", "aborted")], **{"transactional.id": settings.name}).abort_transaction(
            30
        )
        put_lists(settings, [("p", "b", "other"), ("p", "a", None)])
        assert describe(next(tail.changes()), 1) == "p/a has no list"
    result = cowatch(settings, "tail", "a", "--once", "--json")
    assert [json.loads(line)["publisher_id"] for line in result.stdout.splitlines()] == ["q/r"]


def test_tail_shows_the_last_few_lists_and_survives_what_is_not_one(kafka_settings, caplog):
    settings = kafka_settings()
    producer = put_lists(settings, [("p", f"v{n}", "two\nlines\x1b[2J") for n in range(30)])
    producer.produce(Topics.of(settings).recommendations, b"{", b"p/broken")
    assert producer.flush(30) == 0
    lines = cowatch(settings, "tail", "--once").stdout.splitlines()
    assert len(lines) == 9 and all(map(str.isprintable, lines))
    assert "p/broken" in caplog.text
    assert len(cowatch(settings, "tail", "--once", "--all").stdout.splitlines()) == 30
