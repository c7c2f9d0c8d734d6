"""The main job: events in through a real broker, and lists out."""

import asyncio
import json
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaConsumer, TopicPartition

from stream_app import Recommender, Settings
from stream_app.events import EventBatch, encode_events
from stream_app.settings import Limits
from stream_app.streaming.ingest import consumer as consumer
from stream_app.streaming.kafka.in_memory import MemoryCluster
from stream_app.streaming.kafka.librdkafka import KafkaReader
from stream_app.streaming.shard import scheduler as scheduler
from stream_app.streaming.worker import Worker
from tests.streaming.harness import FOLLOW_ON, audience, differences, published, unbroken, wait_for


def play(viewer, video, timestamp, **more):
    return json.dumps({"viewer_id": viewer, "video_id": video, "timestamp": timestamp} | more).encode()


def shown(value):
    return [neighbor["video_id"] for neighbor in json.loads(value)["neighbors"]] if value else []


@pytest.mark.parametrize(
    "forced",
    [
        {},
        pytest.param(
            {"embeddings": {"trainer": "gensim"}, "model": {"index": "hnsw"}}, marks=pytest.mark.gensim
        ),
    ],
    ids=["default", "forced"],
)
def test_a_published_log_comes_out_as_lists_and_a_new_video_joins_them(make_service, cowatch, data, forced):
    service = make_service(partitions=3, tick=1, **forced)
    worker = service.start()
    cowatch(service, "publish", data / "mars-fr" / "events.csv.gz")
    wait_for(lambda: worker.metrics()["cowatch_events_total"] == 85_339)
    wait_for(lambda: len(service.lists()) == 1350, pause=0.5)
    lists = service.lists()
    assert all(len(set(videos) - {video}) == 20 for (_, video), videos in lists.items())

    with closing(KafkaConsumer(bootstrap_servers=service.tree["broker"])) as consumer:
        consumer.assign([TopicPartition(service.topics.recommendations, 0)])
        consumer.seek(*consumer.assignment(), service.watermarks("recommendations").ends[0])
        _, known = min(lists)
        service.send_values([play("me", known, time.time() - 60), play("me", "new", time.time())], [1, 1])
        wait_for(
            lambda: any("new" in shown(each.value) for got in consumer.poll(50).values() for each in got), 5
        )

    worker.stop()
    assert json.loads(cowatch(service, "status", "--json"))["events"] == 85_341


def test_a_history_that_comes_all_at_once_teaches_the_ranker():
    events, cluster = audience(30_000, videos=200), MemoryCluster(lambda role, pairs: None)
    cluster.send_events(encode_events(events))

    async def run():
        async with Worker(Settings(), cluster) as worker:
            await worker.idle()
            return [worker.recommender.up_next(f"v{n}", publisher="p0")[0] for n in range(20)]

    assert np.mean([first.score for first in asyncio.run(run())]) == pytest.approx(FOLLOW_ON, abs=0.12)


def test_the_same_agents_run_with_no_broker():
    out = {"recommendations": {}, "trending": {}, "rejected": {}}
    cluster = MemoryCluster(lambda role, pairs: out[role].update(pairs))
    episodes = [play(f"u{viewer}", f"e{n}", 1e9 + 600 * n) for viewer in range(20) for n in range(5)]

    async def run():
        async with Worker(Settings(tick=0.02), cluster) as worker:
            cluster.send_events([*episodes, b"{"])
            await worker.idle()
            assert worker.recommender.up_next("e2")[0].video_id == "e3"

    asyncio.run(run())
    assert [shown(out["recommendations"][b"default/e%d" % n])[0] for n in range(4)] == [
        "e1",
        "e2",
        "e3",
        "e4",
    ]
    assert list(out["trending"]) == [b"default"]
    assert list(out["rejected"].values()) == [b"{"]


def test_partitions_far_apart_in_time_give_the_graph_of_the_sorted_log(make_service, monkeypatch):
    # Viewers are spread over the partitions here, so that only the merge can keep their plays in order.
    monkeypatch.setattr(consumer, "HELD_RECORDS", 4000)  # so that the partitions that lead are paused
    paused, pause = set(), KafkaReader.pause
    monkeypatch.setattr(KafkaReader, "pause", lambda reader, some: (paused.update(some), pause(reader, some)))
    service, events = make_service(partitions=4), audience(60_000, videos=100)
    rows = range(len(events))
    service.send_values(encode_events(events), [row % 2 if row < 30_000 else 2 * (row % 2) for row in rows])
    model = service.run_until_idle()
    assert not differences(model, unbroken(service.settings(), events))
    assert service.lists() == published(model)
    assert 2 in paused


def test_under_overload_the_backlog_stays_in_the_topic_and_the_worker_says_so(monkeypatch, caplog):
    monkeypatch.setattr(scheduler, "REMINDER_SECONDS", 0)
    flowing, events = threading.Event(), audience(200_000, videos=50)
    cluster = MemoryCluster(lambda role, pairs: flowing.wait())  # nothing is acknowledged until then
    cluster.send_events([b"unusable", *encode_events(events)])

    async def run():
        async with Worker(Settings(tick=0.02), cluster) as worker:
            await asyncio.sleep(0.5)
            backlog = cluster.backlog
            flowing.set()
            await worker.idle()
            assert backlog > 100_000
            assert worker.recommender.stats().events == len(events)

    asyncio.run(run())
    assert "lags by" in caplog.text


def test_all_that_comes_during_a_long_tick_is_in_the_next():
    in_tick, flowing, ticks = threading.Event(), threading.Event(), []

    def deliver(role, pairs):
        if role == "recommendations":
            ticks.append({key for key, _ in pairs})
            in_tick.set()
            flowing.wait()

    cluster = MemoryCluster(deliver)

    async def run():
        async with Worker(Settings(tick=0.02), cluster) as worker:
            cluster.send_events([play("u", video, 1e9) for video in ("a", "b")])
            await asyncio.to_thread(in_tick.wait)
            try:
                for number in range(8):  # each is read as a batch of its own
                    cluster.send_events([play("u", f"v{number}", 1e9 + 1 + number)])
                    await asyncio.to_thread(wait_for, lambda: not cluster.backlog, 10)
                await asyncio.sleep(0.3)
            finally:
                flowing.set()
            await worker.idle()

    asyncio.run(run())
    assert ticks[1] >= {b"default/v%d" % number for number in range(8)}


def test_one_publishers_spike_does_not_hold_up_anothers_lists(monkeypatch):
    monkeypatch.setattr(scheduler, "LEAST_GROWTH", 10_000)  # so that one tick finds it all
    keys = []
    cluster = MemoryCluster(lambda role, pairs: keys.extend(key for key, _ in pairs))
    spike = encode_events(audience(8000, videos=2000))
    cluster.send_events([*spike, *(play("u", video, 1e9, publisher_id="small") for video in "ab")])

    async def run():
        async with Worker(Settings(tick=0.02, limits=Limits(lists_per_second=2500)), cluster) as worker:
            await worker.idle()

    asyncio.run(run())
    assert keys.index(b"small/a") < 200 < 1000 < len(keys)


def test_unusable_events_go_to_the_rejected_topic_with_reason_and_place(service):
    huge = b'{"viewer_id": "%s"}' % (b"x" * 3_000_000)
    bad = [b"\xff", None, b"[" * 50_000, play("u", "a", time.time() + 86400), b'{"viewer_id": "u"}', huge]
    roomy = service.producer(**{"message.max.bytes": 5_000_000, "compression.type": "gzip"})
    service.send_values([play("u", "a", 1e9), *bad, play("u", "b", 1e9 + 60)], [0] * 8, roomy)
    assert service.run_until_idle().up_next("a")[0].video_id == "b"

    records = service.records("rejected")
    assert [record.value for record in records[:-1]] == bad[:-1]
    headers = [{name: value.decode() for name, value in record.headers} for record in records]
    assert [each["offset"] for each in headers] == list("123456")
    assert all(each["reason"] and each["topic"] == service.topics.events for each in headers)
    assert huge.startswith(records[-1].value)
    assert headers[-1]["truncated-from"] == str(len(huge))


def test_every_codec_is_read_and_only_committed_transactions_count(make_service):
    service, events = make_service(partitions=2, kafka={"compression": "gzip"}), audience(600, videos=30)
    for at, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        service.send(events[100 * at : 100 * at + 100], service.producer(**{"compression.type": codec}))
    producer = service.producer(**{"transactional.id": service.topics.group})
    producer.init_transactions()
    aborted = audience(100, videos=500, seed=1)
    for batch in (events[400:500], aborted, events[500:], aborted):
        producer.begin_transaction()
        service.send(batch, producer)
        producer.abort_transaction() if batch is aborted else producer.commit_transaction()
    producer.begin_transaction()
    service.send(aborted, producer)  # and left open
    model = service.run_until_idle()
    producer.abort_transaction()
    assert not differences(model, unbroken(service.settings(), events))
    assert service.lists() == published(model)


def test_a_worker_goes_on_from_a_replayed_file_and_counts_the_overlap_once(service, cowatch, caplog):
    events = audience(3000, videos=60, end=1.7e9)
    rows = zip(events.publisher, events.viewer, events.video, events.timestamp[:2000].tolist(), strict=False)
    history = service.folder / "history.csv"
    lines = ["publisher_id,viewer_id,video_id,timestamp", "old,u,a,1600000000", "old,u,b,1600000060"]
    history.write_text("\n".join([*lines, *(",".join(map(str, row)) for row in rows)]))
    cowatch(service, "replay", history)
    service.send(events[1500:])
    with caplog.at_level("INFO", "stream_app"):
        service.run_until_idle()
    model = Recommender.load(service.state)

    old = EventBatch(["old"] * 2, ["u"] * 2, ["a", "b"], events.timestamp[:2] * 0 + [1.6e9, 1.6e9 + 60])
    assert not differences(model, unbroken(service.settings(), EventBatch.join([old, events])))
    assert "skipped 500 events" in caplog.text
    assert service.lists() == published(model)
    assert service.lists()["old", "a"] == ["b"]
