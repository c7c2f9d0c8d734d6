"""Several shards, and several workers."""

import asyncio
import gc
import json
import threading
import weakref
from urllib.error import HTTPError
from urllib.request import urlopen

import msgspec
import numpy as np
import pytest

from stream_app import CowatchError, Recommender
from stream_app.events import events_of
from stream_app.model import hash_ids
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.settings import EventSettings
from stream_app.storage import kept_versions, load_shards
from stream_app.streaming.ingest import repartition
from stream_app.streaming.ingest.consumer import Delivery
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.ingest.router import Router
from stream_app.streaming.kafka.librdkafka import KafkaWriter
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.shard.shard import Shard
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience, differences, published, unbroken, wait_for


def assert_exact(service, events, shards):
    model = service.run_until_idle()
    assert not differences(model, unbroken(service.settings(), events))
    assert service.lists() == published(model)
    held = [engine.publishers() for engine in load_shards(service.state)]
    assert len(held) == shards
    assert sum(map(len, held)) == len(set(events.publisher))


def test_two_workers_share_the_shards_and_one_takes_all_when_the_other_is_killed(make_service):
    service = make_service(4, worker={"shards": 2, "session_timeout": 2}, snapshots={"interval": 0.5})
    events = audience(30_000, videos=60, publishers=6)
    first = service.start()
    service.send(events[:10_000])
    first.wait_until_it_says("caught up", times=2)
    second = service.start()
    service.send(events[10_000:15_000])
    second.wait_until_it_says("caught up")
    for worker in (first, second):
        wait_for(lambda: len(json.loads(worker.get("/v1/publishers"))["publishers"]) == 6)  # noqa: B023
        assert worker.metrics()["cowatch_shards"] == 1
        for publisher in set(events.publisher):
            assert json.loads(worker.get(f"/v1/recommendations?publisher={publisher}&watched=v3"))[
                "neighbors"
            ]

    service.send(events[15_000:25_000])
    first.kill()
    service.send(events[25_000:])
    service.wait_until_saved(shards=2)
    second.stop()
    assert_exact(service, events, shards=2)


def test_resharding_moves_each_publisher_whole_and_reading_goes_on_exactly(
    make_service, cowatch, monkeypatch
):
    monkeypatch.setattr(KafkaWriter, "room", lambda writer, topic: 10_000)  # so that batches are split
    service, events = make_service(2), audience(9000, videos=40, publishers=7)
    service.send(events[:3000])
    service.run_until_idle()
    service.send(events[3000:6000])
    with pytest.raises(CowatchError, match="cowatch reshard"):
        service.run_until_idle(worker={"shards": 3})

    assert cowatch(service, "reshard", 3).count("publishers") == 3
    assert_exact(service, events[:6000], shards=3)

    # One shard has lost its newest snapshots, so the shards stand at different offsets.
    for snapshot in sorted(service.state.glob("*/*0*3*/*.snapshot"), key=lambda path: int(path.stem))[1:]:
        snapshot.unlink()
    assert sum(engine.events for engine in load_shards(service.state)) < 6000
    cowatch(service, "reshard", 2)
    assert not differences(Recommender.load(service.state), unbroken(service.settings(), events[:6000]))
    service.send(events[6000:])
    assert_exact(service, events, shards=2)


def test_shards_drop_what_is_routed_twice_and_read_what_no_batch_holds_from_the_events_topic(
    make_service, cowatch
):
    service, events = make_service(2, worker={"shards": 2}), audience(4000, videos=40, publishers=5)
    service.send(events[:3000])
    service.run_until_idle()
    routed = service.watermarks("shards").ends
    KafkaCluster(service.settings()).report(service.topics.group, service.topics.events, {0: 0, 1: 0})
    service.send(events[3000:])
    assert_exact(service, events, shards=2)
    again = [each for each in service.records("shards") if each.offset >= routed[each.partition]]
    assert sum(len(msgspec.msgpack.decode(each.value)[-1]) for each in again) >= len(events)  # all, anew

    cowatch(service, "reshard", 2)  # which empties the shards topic
    service.state.rename(service.folder / "lost")
    assert_exact(service, events, shards=2)


def test_a_worker_with_another_number_of_shards_is_refused(make_service):
    service = make_service(worker={"shards": 2})
    service.run_until_idle()
    with pytest.raises(CowatchError, match="made for 2 shard"):
        service.run_until_idle(state=str(service.folder / "other"), worker={})


def test_a_worker_that_stops_hands_over_at_once_and_one_that_reopens_frees_the_old_model(
    make_service, cowatch
):
    service, events = make_service(worker={"session_timeout": 40}), audience(1000, videos=25)
    service.send(events)
    owner = service.start()
    owner.wait_until_it_says("caught up")

    async def take_over():
        async with Worker(service.settings(worker={"session_timeout": 3})) as worker:
            await worker.idle()
            assert not worker.recommender.publishers()
            await asyncio.to_thread(owner.stop)
            await asyncio.to_thread(wait_for, lambda: worker.recommender.publishers(), 30)
            old = weakref.ref(worker.recommender._engine_of("p0"))
            await asyncio.to_thread(cowatch, service, "rollback", kept_versions(service.state)[-1].version)
            await asyncio.to_thread(wait_for, lambda: not old() and worker.recommender.publishers(), 30)

    gc.disable()  # as good as it is in a worker
    try:
        asyncio.run(take_over())
    finally:
        gc.enable()
    assert_exact(service, events, shards=1)


def test_batches_of_another_release_send_a_shard_to_the_events_topic(make_service, monkeypatch, caplog):
    service, events = make_service(2, worker={"shards": 2}), audience(2000, videos=40, publishers=5)
    service.send(events)
    ensure_topics(service.settings(), "shards")
    source, producer = service.watermarks("events"), service.producer()
    covering = [source.id, source.starts, source.ends, None, bytes(4), bytes(8)]
    for batch in (
        [*covering, bytes(48), ["p0"], b"v\xff"],  # as the first release wrote them, with no format
        ["3-0", *covering, bytes(repartition.EVENT.itemsize), ["p0"], b"v\xff"],
        [repartition.BATCH_FORMAT, *covering, bytes(5), ["p0"], b"v\xff"],
    ):
        for shard in (0, 1):
            producer.produce(service.topics.shards, msgspec.msgpack.encode(batch), partition=shard)
    producer.flush()
    monkeypatch.setattr(
        Router, "_route", lambda router, partitions: None
    )  # the other release routes them all
    assert_exact(service, events, shards=2)
    assert "batches of another release" in caplog.text


def test_a_shard_that_hangs_delays_no_other_and_its_worker_is_not_ready(make_service, monkeypatch):
    service = make_service(worker={"shards": 2, "stall_timeout": 0.5})
    events, apply = audience(500, videos=25, publishers=6), Shard.apply
    hanging, go_on = threading.Event(), threading.Event()
    others = {each for each in events.publisher if repartition.shard_of(each, 2) == 1}

    def hang(shard, delivery):
        if shard.number == 0 and len(delivery.events):
            hanging.set()
            go_on.wait()
        apply(shard, delivery)

    def status(url):
        try:
            return urlopen(url).status
        except HTTPError as error:
            return error.status

    def operate(worker):
        service.send(events)
        assert hanging.wait(60)
        service.send(audience(500, videos=50, publishers=6, seed=1))
        wait_for(lambda: len(service.lists()) > 25 * len(others), 60)
        assert {publisher for publisher, _ in service.lists()} == others
        wait_for(lambda: status(f"{worker.url}/readyz") == 503, 60)
        assert status(f"{worker.url}/v1/trending?publisher={min(others)}") == 200
        go_on.set()
        wait_for(lambda: status(f"{worker.url}/readyz") == 200, 60)

    async def run():
        async with Worker(service.settings(http="127.0.0.1:0")) as worker:
            try:
                await asyncio.to_thread(operate, worker)
            finally:
                go_on.set()

    monkeypatch.setattr(Shard, "apply", hang)
    asyncio.run(run())


def test_a_repartition_batch_keeps_what_an_impression_showed():
    fields = [{"type": "impression", "videos": ["a", "b"]}, {"video_id": "c"}]
    batch, _ = events_of([{"viewer_id": "u", "timestamp": 1} | each for each in fields], EventSettings(), 1)
    events = Events(HashedEvents.of(batch), np.zeros(2, np.int32), np.arange(2))
    (value,) = repartition._pack("source", {0: 0}, Delivery(events, {0: 2}), 10_000)
    hashes, offsets = msgspec.msgpack.decode(value, type=repartition._RepartitionBatch).events().batch.shown()
    assert (hashes.tolist(), offsets.tolist()) == (hash_ids(["a", "b"]).tolist(), [0, 2, 2])
