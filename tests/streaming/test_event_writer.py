import asyncio
import json

import pytest
from aiohttp import ClientSession

from stream_app.events import encode_events
from stream_app.serving import Unavailable
from stream_app.streaming import event_writer
from stream_app.streaming.event_writer import EventWriter
from stream_app.streaming.kafka.cluster import Stopped
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience

TOKEN = "token-for-everything"


def test_posted_events_are_on_the_topic_as_publish_writes_them(make_service):
    service, batch = make_service(partitions=3), audience(400, videos=20)
    events = list(map(json.loads, encode_events(batch)))

    async def run():
        async with (
            Worker(service.settings(http="127.0.0.1:0", serving={"token": TOKEN})) as worker,
            ClientSession(worker.url, headers={"Authorization": f"Bearer {TOKEN}"}) as session,
        ):
            await worker.idle()
            posts = [
                session.post("/v1/events", json=events[start : start + 50]) for start in range(0, 400, 50)
            ]
            assert [(await each.json())["accepted"] for each in await asyncio.gather(*posts)] == [50] * 8
            posted = await asyncio.to_thread(service.records, "events")
            await worker.idle()
            return posted, worker.recommender.stats().events

    posted, learned = asyncio.run(run())
    assert len(posted) == learned == 400
    with Sender(service.settings()) as sender:
        sender.send_events(batch)
    places = sorted((each.partition, each.key, each.value) for each in service.records("events"))
    assert places == sorted(2 * [(each.partition, each.key, each.value) for each in posted])


class Outage:
    """A cluster, and its writer, that confirms nothing while it is away."""

    def __init__(self):
        self.is_away, self.opened, self.unconfirmed, self.confirmed = False, 0, [], []

    def writer(self, topics, stop):
        self.opened, self.stop = self.opened + 1, stop
        return self

    def send(self, topic, pairs):
        self.unconfirmed += pairs

    def flush(self):
        if self.is_away:
            self.stop.wait()
            raise Stopped
        self.confirmed += [value for _, value in self.unconfirmed]
        self.unconfirmed = []

    def close(self):
        self.unconfirmed = []


def test_one_producer_lasts_until_an_outage_whose_writes_are_refused_and_dropped(monkeypatch):
    cluster = Outage()

    async def run():
        writer = EventWriter(cluster, "events")
        await writer.write([(None, b"1")])
        await writer.write([(None, b"2")])
        assert cluster.opened == 1
        with monkeypatch.context() as outage:
            outage.setattr(cluster, "is_away", True)
            outage.setattr(event_writer, "PATIENCE_SECONDS", 0.01)
            outage.setattr(event_writer, "MAX_WAITING_BYTES", 3)
            first = asyncio.create_task(writer.write([(None, b"lost")]))
            with pytest.raises(Unavailable, match="too many events are waiting"):
                await asyncio.create_task(writer.write([(None, b"refused")]))
            with pytest.raises(Unavailable, match="did not confirm"):
                await first
        await writer.write([(None, b"3")])
        await writer.close()

    asyncio.run(run())
    assert cluster.confirmed == [b"1", b"2", b"3"]
