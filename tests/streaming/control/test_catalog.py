"""The catalogue topic, through compaction, rebuilds, several partitions and an upgrade."""

import json
import time

import pytest

from stream_app.events import EventBatch
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.topics import ensure_topics
from tests.streaming.harness import anywhere, audience, describe, rebuild, wait_for

PAST = "2020-01-01T00:00:00Z"


def send(service, *messages, role="catalog"):
    """Each is a key, fields or None, and perhaps what else the producer takes."""
    topic, producer = getattr(ensure_topics(service.settings(), role), role), service.producer()
    for key, fields, *options in messages:
        value = fields if fields is None or isinstance(fields, bytes) else json.dumps(fields)
        producer.produce(topic, value, key, **(options[0] if options else {}))
    producer.flush()


def compact(service):
    """Leave what compaction leaves in the end: each key's last message, unless that is a tombstone."""
    latest = {each.key: each for each in service.records("catalog")}
    with admin_client(service.settings()) as admin:
        admin.delete_topics([service.topics.catalog])
        wait_for(lambda: service.topics.catalog not in admin.list_topics())
    kept = [each for each in latest.values() if each.value is not None]
    send(service, *((each.key, each.value, {"timestamp": each.timestamp}) for each in kept))


def hidden(model, publisher="p0", count=12):
    return {f"v{number}" for number in range(count)} - set(model.videos(publisher))


def rejections(service):
    return {each.key.decode(): dict(each.headers)["reason"].decode() for each in service.records("rejected")}


def test_takedowns_and_partial_records_outlast_compaction_and_a_rebuild(service):
    service.send(audience(600, videos=12))
    adult = {"title": "Late", "tags": ["adult"]}
    send(
        service,
        *[("p0/v1", {"unsafe": True}), ("p0/v1", {"title": "One"})],
        *[("p0/v2", None), ("p0/v2", {"title": "Two", "unsafe": False})],
        *[("p0/v3", adult), ("p0/v3", {"available": False}), ("p0/v3", {"available": True})],
        *[("p0/v4", adult), ("p0/v4", {"title": "Patched", "cowatch": {"only": ["title"]}})],
        *[("p0/v5", {"unsafe": True}), ("p0/v5", {"unsafe": False, "cowatch": {"by_publisher": True}})],
        *[("p0/v6", adult), ("p0/v6", None)],
        *[("p0/v7", {"status": "draft"}), ("p0/v7", {"title": "Seven", "cowatch": {"only": ["title"]}})],
    )

    def check(model, down):
        assert hidden(model) == down
        assert not down & anywhere(service)
        tagged = model.trending(20, "p0", tags=["adult"])
        assert {each.video_id for each in tagged} == {"v3", "v4", "v6"} - down
        assert [each.title for each in model.records(["v3", "v4"], "p0")] == ["Late", "Patched"]

    check(service.run_until_idle(), {"v1", "v2", "v5", "v6", "v7"})
    compact(service)
    check(rebuild(service), {"v1", "v2", "v5", "v6", "v7"})
    send(service, ("p0/v1", {"unsafe": False}), ("p0/v6", {"available": True}))
    send(service, ("p0/v2", {"status": "published"}), ("p0/v7", {"status": "published"}))
    check(rebuild(service), {"v2", "v5"})


def test_a_bad_record_is_rejected_and_counted_and_withholds_its_video_until_a_good_one(service):
    service.send(audience(600, videos=12))
    bad = {
        "p0/v1": {"available_from": "next Friday"},
        "p0/v2": {"availableFrom": "2099-01-01"},
        "p0/v3": {"available": "disabled"},
        "p0/v4": {"countries": [f"region-{number}" for number in range(1000)]},
        "p0/v5": b"{",
        "v6": {"publisherId": "p0"},
        "": {"title": "No id"},
    }
    send(service, *bad.items(), ("p0/v7", {"countries": ["USA"]}))
    worker = service.start()
    worker.wait_until_it_says("caught up")
    assert worker.metrics()["cowatch_rejected_records_total"] == len(bad)
    assert anywhere(service) - {None} == {"v0", "v7", "v8", "v9", "v10", "v11"}
    assert b'"v7"' in worker.get("/v1/trending?publisher=p0&country=US")
    worker.stop()
    reasons = rejections(service)
    assert reasons.keys() == bad.keys()
    assert reasons["p0/v1"].startswith("available_from is not a time")
    for video in ("v1", "v2", "v3", "v4", "v5"):
        describe(service, video, {"title": "Good"})
    assert hidden(service.run_until_idle()) == {"v6"}
    assert len(service.records("rejected")) == len(bad)


def test_the_newest_record_wins_across_partitions(make_service):
    service = make_service()
    service.tree["topics"]["partitions"] = 3
    service.send(audience(600, videos=12))
    now = round(time.time() * 1000)

    def record(number, fields, partition, age):
        return f"p0/v{number}", fields, {"partition": partition % 3, "timestamp": now - age}

    send(service, *(record(n, {"title": "Stale"}, n, 9000) for n in range(1, 7)))
    send(service, *(record(n, {"available_until": PAST}, n + 1, 5000) for n in range(1, 7)))
    assert hidden(service.run_until_idle()) == {f"v{n}" for n in range(1, 7)}
    send(service, record(1, {"title": "Late and stale"}, 0, 7000), record(2, {"title": "Newest"}, 1, 1000))
    for model in (service.run_until_idle(), rebuild(service)):
        assert hidden(model) == {"v1", "v3", "v4", "v5", "v6"}


@pytest.mark.parametrize("shards", [1, 3])
def test_a_takedown_keyed_without_its_publisher_finds_the_video_and_is_reported(make_service, shards):
    service = make_service(worker={"shards": shards})
    service.send(audience(900, videos=12, publishers=3))
    send(service, ("v1", None), ("default/v2", {"unsafe": True}), ("v3", {"status": "draft"}))
    service.run_until_idle()
    model = service.run_until_idle()
    assert [hidden(model, f"p{number}") for number in range(3)] == [{"v1", "v3"}] * 3
    reasons = rejections(service)
    assert "names no publisher" in reasons["v1"]
    assert "for the publisher default" in reasons["default/v2"]


def test_a_takedown_without_a_publisher_is_defaults_own_where_that_is_watched(service):
    events = audience(900, videos=12, publishers=2)
    service.send(
        EventBatch(
            [name.replace("p1", "default") for name in events.publisher],
            events.viewer,
            events.video,
            events.timestamp,
        )
    )
    send(service, ("v1", None))
    model = service.run_until_idle()
    assert (hidden(model, "default"), hidden(model), rejections(service)) == ({"v1"}, set(), {})


def test_what_the_first_release_left_in_the_topics_means_what_it_did(service):
    service.send(audience(600, videos=12))
    send(
        service,
        *[("p0/v1", {"unsafe": True})],
        *[("p0/v2", {"unsafe": True}), ("p0/v2", {"title": "Lifted"})],
        *[("p0/v3", {"unsafe": True}), ("p0/v3", {"available": False})],
    )
    source, written = service.watermarks("catalog"), service.records("catalog")

    def note(video, offset, source_id=source.id):
        place = {"source": source.topic, "source_id": source_id, "partition": 0, "offset": offset}
        when = written[offset].timestamp / 1000
        return f"takedown/p0/{video}", {
            "order": "takedown",
            "publisher": "p0",
            "video": video,
            "time": when,
        } | place

    gone = note("v4", 0, source_id="a topic that was deleted")
    send(service, note("v1", 0), note("v2", 1), ("takedown/p0/v2", None), note("v3", 4), gone, role="control")
    send(service, ("p0/v1", {"title": "Written after the upgrade"}))
    for model in (service.run_until_idle(), rebuild(service)):
        assert hidden(model) == {"v1", "v3", "v4"}
    assert [json.loads(each.value)["order"] for each in service.records("control")[5:]] == ["record"] * 4
    send(
        service, ("p0/v1", {"unsafe": False}), ("p0/v3", {"available": True}), ("p0/v4", {"available": True})
    )
    assert hidden(rebuild(service)) == set()
