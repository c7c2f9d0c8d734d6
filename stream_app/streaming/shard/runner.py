"""A worker's hold on one shard: the threads and timers around it, from taking it up to letting it go."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from stream_app.streaming.agents import Channels
from stream_app.streaming.context import Context
from stream_app.streaming.ingest.consumer import DELIVERY_EVENTS, Delivery
from stream_app.streaming.kafka.cluster import Stopped, Unreachable, Watermarks
from stream_app.streaming.shard.shard import Shard

T = TypeVar("T")

POLL_SECONDS = 0.05  # the longest that a takedown, a command or a tick that is due waits to be noticed
WATCH_SECONDS = 2.0  # between two looks at the topics' sizes and identities
# Events that are read while the engine is busy. Beyond them the backlog stays in Kafka, which bounds memory.
WAITING_EVENTS = DELIVERY_EVENTS


class ShardRunner:
    """Once a step fails, no other runs and nothing is saved, since the shard may be half way through it.

    A failure to read leaves the shard whole, so it is saved first: the events may be gone afterwards.
    """

    def __init__(self, context: Context, number: int, channels: Channels) -> None:
        self._context, self._number, self._channels = context, number, channels
        self._engine_thread = ThreadPoolExecutor(1, f"shard-{number}")
        self._reading_thread = ThreadPoolExecutor(1, f"reader-{number}")
        self._watching_thread = ThreadPoolExecutor(1, f"watcher-{number}")
        self._stop = threading.Event()
        self._fault: Exception | None = None
        self._whole = True
        self._queued = self._applied = 0  # of `Delivery.weight`
        self._progress = asyncio.Condition()
        self.shard: Shard | None = None  # while it is fit to serve

    def stop(self) -> None:
        self._stop.set()

    async def run(self, on_change: Callable[[], None]) -> None:
        """Until `stop`, and then save. Raises whatever ended it sooner."""
        stack = ExitStack()
        try:
            await _on(self._watching_thread, self._context.restore_topics, self._stop)
            shard = await _on(self._engine_thread, Shard, self._context, self._number, self._stop, stack)
            self.shard = shard
            on_change()
            await asyncio.gather(*(self._guard(job(shard)) for job in (self._pump, self._clock, self._watch)))
            await _on(self._engine_thread, self._finish, shard)
        finally:
            self.shard = self._fault = None  # an agent may keep us a while, and must not keep the model
            on_change()
            await _on(self._engine_thread, stack.close)
            for thread in self._engine_thread, self._reading_thread, self._watching_thread:
                thread.shutdown(wait=False)

    async def apply(self, delivery: Delivery) -> None:
        await self._step(Shard.apply, delivery)
        async with self._progress:
            self._applied += delivery.weight
            self._progress.notify_all()

    async def poll(self) -> None:
        await self._until_applied(self._queued)  # or what came during one tick might miss the next
        await self._step(Shard.poll)

    async def is_idle(self, watermarks: dict[str, Watermarks]) -> bool:
        return bool(await self._step(Shard.is_idle, watermarks))

    async def _until_applied(self, weight: int) -> None:
        async with self._progress:
            await self._progress.wait_for(lambda: self._applied >= weight)

    async def _step(self, action: Callable[..., T], *arguments: Any) -> T | None:
        def attempt() -> T | None:
            # Checked on the thread, since the step before this one may have failed while it waited.
            if self.shard and not self._stop.is_set():
                try:
                    return action(self.shard, *arguments)
                except Exception as error:
                    self._whole = False
                    self._fail(error)
            return None

        return None if self._stop.is_set() else await _on(self._engine_thread, attempt)

    def _fail(self, error: Exception) -> None:
        self._fault = self._fault or error
        self._stop.set()

    def _finish(self, shard: Shard) -> None:
        if self._whole:
            shard.finish()
        if self._fault:
            raise self._fault

    async def _guard(self, job: Awaitable[None]) -> None:
        try:
            await job
        except Stopped:
            pass  # as it was told to
        except Exception as error:
            self._fail(error)

    async def _pump(self, shard: Shard) -> None:
        deliveries, last = shard.deliveries(), None
        try:
            while (delivery := await _on(self._reading_thread, next, deliveries, None)) is not None:
                if delivery.rejections or (delivery.offsets, delivery.repartition) != last:
                    await self._until_applied(self._queued - WAITING_EVENTS)
                    self._queued += delivery.weight
                    await self._channels.batches.put((self, delivery))
                    last = delivery.offsets, delivery.repartition
        finally:
            await _on(self._reading_thread, deliveries.close)

    async def _clock(self, shard: Shard) -> None:
        while not self._stop.is_set():
            await self._channels.polls.put(self)
            await asyncio.sleep(min(POLL_SECONDS, self._context.settings.tick))

    async def _watch(self, shard: Shard) -> None:
        while not await _on(self._watching_thread, self._stop.wait, WATCH_SECONDS):
            with suppress(Unreachable):  # which the worker says
                await _on(self._watching_thread, shard.observe)
            await _on(self._watching_thread, shard.clean_disk)


def _on(thread: Executor, action: Callable[..., T], *arguments: Any) -> Awaitable[T]:
    return asyncio.wrap_future(thread.submit(action, *arguments))
