"""Every list reaches its topic, and a consumer that follows the manual shows only what it may."""

import asyncio
import re
import time
from datetime import datetime, timedelta
from pathlib import Path

from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.worker import Worker
from tests.streaming.harness import anywhere, audience, describe, limit_messages, published


def test_no_list_is_lost_to_a_topics_size_limit_even_if_it_is_lowered_under_a_worker(service, caplog):
    for role in ("events", "recommendations", "rejected"):
        limit_messages(service, role, 64_000)
    with Sender(service.settings()) as sender:
        sender.send_events(audience(5000, videos=300, end=1.7e9))
    service.send_values([b"x" * 63_900], [0])  # with its headers, too long for the rejected topic

    async def run():
        async with Worker(service.settings()) as worker:
            await worker.idle()
            whole = await asyncio.to_thread(service.lists)
            assert whole == published(worker.recommender) and len(whole) > 250
            assert "max.message.bytes" not in caplog.text
            await asyncio.to_thread(limit_messages, service, "recommendations", 1000)  # less than one list
            await asyncio.to_thread(describe, service, "v1", {"available": False})
            await worker.idle()
            return published(worker.recommender)

    whole, out = asyncio.run(run()), service.lists()
    assert "v1" not in anywhere(service)
    assert out.keys() == whole.keys()
    assert all(len(videos) >= 5 and videos == whole[key][: len(videos)] for key, videos in out.items())
    assert "cut short" in caplog.text
    (rejected,) = service.records("rejected")
    assert dict(rejected.headers)["truncated-from"] == b"63900"


def test_the_manuals_consumer_applies_countries_and_the_end_of_a_window(service):
    service.send(audience(500, videos=10))
    describe(service, "v1", {"countries": ["us"]})
    describe(service, "v2", {"available_until": time.time() + 3600})
    service.run_until_idle()

    manual, example = (Path(__file__).parents[3] / "docs/topics.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], example)
    example["KafkaConsumer"] = lambda topic, **options: service.records(topic)
    example["follow"]()
    assert {"v1", "v2", "v3"} <= set(example["up_next"](b"p0/v0", "US"))
    for country in ("DE", None):
        assert {"v1", "v2", "v3"} & set(example["up_next"](b"p0/v0", country)) == {"v2", "v3"}

    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=1)

    example["datetime"] = Tomorrow
    assert {"v1", "v2", "v3"} & set(example["up_next"](b"p0/v0", "US")) == {"v1", "v3"}
