"""A shard that starts again must not keep two models in memory."""

import asyncio
import gc
import weakref

import pytest

from stream_app import CowatchError, Settings
from stream_app.settings import SnapshotSettings
from stream_app.storage import Saving, Store
from stream_app.streaming.kafka.cluster import Reopen
from stream_app.streaming.kafka.in_memory import MemoryCluster, _MemoryReader
from stream_app.streaming.shard import runner
from stream_app.streaming.shard.shard import Shard
from stream_app.streaming.worker import Worker
from tests.streaming.harness import wait_for


def full_disk():
    raise CowatchError("No space left on device")


@pytest.mark.parametrize(
    ("owner", "step"), [(Shard, "poll"), (Shard, "observe"), (_MemoryReader, "backlogged")]
)
def test_the_old_model_is_freed_without_the_collector_whichever_thread_fails(
    tmp_path, monkeypatch, owner, step
):
    works, engines = getattr(owner, step), []

    def fail_once(*_):
        monkeypatch.setattr(owner, step, works)
        raise Reopen("the topic has changed")

    def begin_save(store, engine, checkpoint):
        engines.append(weakref.ref(engine))
        return Saving("1", full_disk)

    async def run():
        settings = Settings(tick=0.02, state=str(tmp_path), snapshots=SnapshotSettings(interval=0.02))
        async with Worker(settings, MemoryCluster(lambda role, pairs: None)):
            await asyncio.to_thread(wait_for, lambda: len(engines) > 1)  # so a snapshot has failed too
            monkeypatch.setattr(owner, step, fail_once)
            await asyncio.to_thread(wait_for, lambda: engines[0]() is None, 30)

    monkeypatch.setattr(runner, "WATCH_SECONDS", 0.05)
    monkeypatch.setattr(Store, "begin_save", begin_save)
    gc.disable()
    try:
        asyncio.run(run())
    finally:
        gc.enable()
