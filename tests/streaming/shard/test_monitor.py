"""What a worker's metrics and log say of its input."""

import asyncio
import time
from urllib.request import urlopen

from stream_app.events import encode_events
from stream_app.streaming.ingest.arrivals import Arrivals
from stream_app.streaming.shard import monitor
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience, read_metrics, wait_for


def test_old_stamps_are_not_staleness_and_an_open_transaction_is_lag(service, monkeypatch, caplog):
    monkeypatch.setattr(monitor, "OPEN_TRANSACTION_SECONDS", 0)
    plain, hanging = service.producer(), service.producer(**{"transactional.id": service.topics.group})
    hanging.init_transactions()

    def operate(url):
        def metric(name):
            return read_metrics(urlopen(f"{url}/metrics").read())[f"cowatch_{name}"]

        for value in encode_events(audience(100, videos=10)):
            plain.produce(service.topics.events, value, timestamp=int(time.time() - 86400) * 1000)
        plain.flush()
        wait_for(lambda: metric("freshness_seconds_count"))
        assert metric("freshness_seconds_sum") < 3600

        hanging.begin_transaction()
        service.send(audience(1, videos=1), hanging)
        service.send(audience(200, videos=10))
        wait_for(lambda: metric("lag_events") == 201 and "holds back 201 record(s)" in caplog.text)
        assert metric("ready")
        hanging.abort_transaction()
        wait_for(lambda: metric("events_total") == 300)

    async def run():
        async with Worker(service.settings(http="127.0.0.1:0")) as worker:
            await worker.idle()
            await asyncio.to_thread(operate, worker.url)

    asyncio.run(run())


def test_a_record_that_waits_in_a_backlog_arrived_when_the_watermark_passed_it():
    arrivals = Arrivals()
    for second in range(100_000):  # ten records come a second, and five are read
        arrivals.note({0: 5 * second}, {0: 10 * second}, second)
    assert 50_000 <= arrivals.time_of(0, 500_000, 100_000) < 50_500
    assert arrivals.time_of(0, 10**7, 100_000) == 100_000
