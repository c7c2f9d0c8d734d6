"""Nothing is lost and nothing counts twice, whatever dies."""

import json
import resource
import time
from datetime import UTC, datetime

import pytest
from kafka import TopicPartition

from stream_app import CowatchError, Recommender
from stream_app.events import encode_events
from stream_app.storage import kept_versions
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.local_broker import free_port
from stream_app.streaming.kafka.topics import ensure_topics
from tests.streaming.harness import audience, describe, differences, published, unbroken, wait_for
from tests.streaming.soak import BUSY, PARTITIONS, soak

RARELY = {"interval": 3600}


def assert_exact(service, events):
    model = service.run_until_idle()
    assert not differences(model, unbroken(service.settings(), events))
    assert service.lists() == published(model)


def test_random_kills_leave_the_counts_graph_and_lists_of_an_unbroken_run(make_service):
    assert not soak(make_service(PARTITIONS, **BUSY), kills=4)


def test_lists_written_after_the_snapshot_are_put_right_even_if_their_events_are_gone(service, cowatch):
    events = audience(1000, videos=30, end=1.7e9)
    service.send(events)
    before = published(service.run_until_idle())
    worker = service.start(snapshots=RARELY)
    worker.wait_until_it_says("caught up")
    service.send(audience(3000, videos=60, seed=1))
    wait_for(lambda: len(service.lists()) == 60)
    worker.kill()
    with admin_client(service.settings()) as admin:
        admin.delete_records({TopicPartition(service.topics.events, 0): 4000})

    with pytest.raises(CowatchError, match=r"retention has removed 3,000 records.*--accept-gap"):
        service.run_until_idle()
    service.run_until_idle(worker={"accept_gap": True})
    assert service.lists() == before
    assert_exact(service, events)  # the flag was needed only once


def test_an_event_from_the_future_stays_rejected_when_it_is_read_again(make_service):
    service = make_service(snapshots=RARELY)
    worker = service.start(events={"max_future": 1})
    worker.wait_until_it_says("caught up")
    wait_for(lambda: kept_versions(service.state))
    events = audience(100, videos=10)
    service.send(events)
    service.send(audience(1, videos=1, end=time.time() + 100))
    wait_for(lambda: service.records("rejected"))
    worker.kill()
    assert_exact(service, events)  # by now it would pass
    assert len(service.records("rejected")) == 1


def test_a_worker_rides_out_a_broker_restart_and_serves_nothing_that_expires_meanwhile(
    make_service, local_broker
):
    broker = local_broker()
    service = make_service(
        2, broker.address, worker={"session_timeout": 2, "shards": 2}, snapshots={"interval": 0.5}
    )
    events = audience(20_000, videos=100, publishers=4)
    worker = service.start()
    worker.wait_until_it_says("caught up", times=2)
    service.send(events[:5000])
    paths = ["trending?k=50", "up-next?video=v0", "recommendations?watched=v0", "similar?video=v2&k=100"]

    def showing():
        return [b'"v1"' in worker.get(f"/v1/{path}&publisher=p0") for path in paths]

    wait_for(lambda: all(showing()))
    describe(service, "v1", {"available_until": (expiry := round(time.time()) + 6)})
    written = datetime.fromtimestamp(expiry, UTC).strftime("%FT%T").encode()
    wait_for(lambda: written in worker.get("/v1/trending?k=50&publisher=p0") or time.time() > expiry)
    service.send(events[5000:10_000])
    broker.kill()
    worker.wait_until_it_says("lost touch")
    worker.wait_until_it_says("cannot reach Kafka")
    wait_for(lambda: time.time() > expiry)
    assert json.loads(worker.get("/v1/recommendations?publisher=p0"))["neighbors"]
    assert not any(showing())
    assert worker.get("/readyz")
    broker.start()
    service.send(events[10_000:])
    service.wait_until_saved(shards=2)
    worker.stop()
    assert_exact(service, events)


def test_a_standby_answers_for_the_owner_and_takes_over_when_it_is_killed(make_service):
    service = make_service(2, worker={"session_timeout": 2}, snapshots={"interval": 0.5})
    events = audience(20_000, videos=100)
    service.send(events[:8000])
    owner = service.start()
    owner.wait_until_it_says("caught up")
    standby = service.start()
    standby.wait_until_it_says("standing by")
    wait_for(lambda: standby.metrics()["cowatch_ready"])
    mine, theirs = (json.loads(each.get("/v1/up-next?publisher=p0&video=v7")) for each in (standby, owner))
    assert mine["neighbors"] == theirs["neighbors"] != []

    service.send(events[8000:14_000])
    owner.kill()
    service.send(events[14_000:])
    service.wait_until_saved()
    standby.stop()
    assert_exact(service, events)


def test_a_full_disk_keeps_the_last_snapshot_and_the_worker_goes_on(make_service):
    service, events = make_service(snapshots={"interval": 0.2}), audience(4000, videos=100)
    service.send(events[:2000])
    worker = service.start()
    service.wait_until_saved()
    room = resource.prlimit(worker.child.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(
        worker.child.pid, resource.RLIMIT_FSIZE, (20_000, room[1])
    )  # as a full disk, writes fail
    service.send(events[2000:])
    worker.wait_until_it_says("was not saved", times=2)
    assert worker.metrics()["cowatch_events_total"] == 4000
    assert Recommender.load(service.state).stats().events == 2000

    resource.prlimit(worker.child.pid, resource.RLIMIT_FSIZE, room)
    service.wait_until_saved()
    worker.kill()
    assert_exact(service, events)


def recreate(service, role):
    with admin_client(service.settings()) as admin:
        admin.delete_topics([getattr(service.topics, role)])
        wait_for(lambda: getattr(service.topics, role) not in admin.list_topics())
    ensure_topics(service.settings(), role)


def test_a_recreated_output_topic_is_filled_and_a_recreated_events_topic_stops_the_worker(service):
    service.send(audience(1000, videos=30))
    worker = service.start()
    worker.wait_until_it_says("caught up")
    recreate(service, "recommendations")
    wait_for(lambda: len(service.lists()) == 30, pause=0.3)

    service.send(audience(500, videos=30, seed=1))
    wait_for(lambda: worker.metrics()["cowatch_events_total"] == 1500)
    recreate(service, "events")
    assert worker.child.wait(60) == 1
    assert "was deleted and created again" in worker.log.splitlines()[-1]
    assert "Traceback" not in worker.log
    service.send(audience(100, videos=30, seed=2), service.producer())
    assert service.run_until_idle(worker={"accept_gap": True}).stats().events == 1600


def test_partitions_that_are_added_are_read_from_their_start(service):
    events = audience(2000, videos=30)
    service.send(events[:1000])
    service.run_until_idle()
    with admin_client(service.settings()) as admin:
        admin.create_partitions({service.topics.events: 2})
    wait_for(lambda: len(service.watermarks("events").ends) == 2)
    service.send_values(encode_events(events[1000:]), [1] * 1000, service.producer())
    assert_exact(service, events)


def test_a_worker_waits_for_a_broker_that_is_away_and_says_so(service):
    worker = service.start(broker=f"127.0.0.1:{free_port()}")
    worker.wait_until_it_says("cannot reach Kafka")
    assert worker.get("/healthz")
    worker.stop()
