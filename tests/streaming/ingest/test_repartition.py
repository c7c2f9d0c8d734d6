"""Several shards, and several workers."""

import asyncio
import gc
import json
import weakref

import msgspec
import pytest

from stream_app import CowatchError, Recommender
from stream_app.storage import kept_versions, load_shards
from stream_app.streaming.ingest import repartition as routing
from stream_app.streaming.kafka.remote import KafkaCluster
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
    monkeypatch.setattr(routing, "MAX_VALUE_BYTES", 10_000)  # so that batches are split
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
