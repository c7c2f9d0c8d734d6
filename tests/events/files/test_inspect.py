import json

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from stream_app.cli import main
from stream_app.streaming.kafka.topics import ensure_topics

HISTORY = """uid,item,ts,tenant,is_ad,note
a,v,1700000009,acme,0,
a,v,1700000001,zed,0,
null,w,1700000005,acme,0,
b,advert,1700000002,acme,1,
b,v,\x1b[2J,acme,0,
"""


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


def test_json_says_how_a_file_is_read(write):
    summary = json.loads(inspect(write(HISTORY), "--json").stdout)
    expected = {
        "events": 3,
        "viewers": 2,
        "videos": 3,
        "publishers": 2,
        "first": 1700000001,
        "last": 1700000009,
        "in_order": False,
        "without_viewer": 1,
        "rejected": {"timestamp is unreadable": 1},
        "left_out": {"ads": 1},
        "unused": ["note"],
    }
    assert {key: summary[key] for key in expected} == expected


def test_the_report_shows_columns_and_samples_as_text(write):
    shown = inspect(write(HISTORY)).stdout
    assert "publisher_id  from tenant" in shown
    assert "line 6" in shown and "\\x1b[2J" in shown and "\x1b" not in shown


def test_a_mostly_unusable_file_is_reported_and_fails(write):
    result = inspect(write("uid,item,ts\nu,v,x\n"), "--json")
    assert (result.exit_code, json.loads(result.stdout)["events"]) == (1, 0)
    assert "timestamp is unreadable" in result.stderr


@pytest.mark.parametrize("arguments", [(), ("file", "--topic", "t"), ("--topic", "t", "--columns", "a")])
def test_a_file_or_a_topic_is_needed(arguments):
    assert inspect(*arguments).exit_code == 2


def test_a_topic_is_sampled_through_the_mapping(broker, kafka_settings, monkeypatch):
    topic = ensure_topics(kafka_settings(), "events").events
    producer = Producer({"bootstrap.servers": broker})
    play = json.dumps({"viewer_id": "u", "media": {"id": 7, "title": "Seven"}, "timestamp": 1700000000})
    for value in (play, play, "junk"):
        producer.produce(topic, value)
    assert producer.flush(30) == 0
    monkeypatch.setenv("COWATCH_EVENTS_VIDEO_ID", "media.id")
    summary = json.loads(inspect("--topic", topic, "--broker", broker, "--json").stdout)
    assert (summary["events"], summary["rejected"], summary["samples"]) == (
        2,
        {"not JSON": 1},
        {"not JSON": "junk"},
    )
    assert (summary["columns"]["video_id"], summary["unused"]) == (["media.id"], ["media.title"])
