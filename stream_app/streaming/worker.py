"""The service: joins the workers' group, and runs the shards that it assigns."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from typing import Any, Self

from stream_app.errors import CowatchError
from stream_app.recommender import Recommender
from stream_app.serving import Metrics, Pages, start_http
from stream_app.settings import Settings, with_worker
from stream_app.storage import shard_count
from stream_app.streaming.agents import Agents
from stream_app.streaming.backend import WorkerBackend
from stream_app.streaming.context import Context
from stream_app.streaming.ingest.router import Router
from stream_app.streaming.kafka.clients import REMINDER_SECONDS
from stream_app.streaming.kafka.cluster import Cluster, Offsets, Reopen, Stopped, Unreachable, Watermarks
from stream_app.streaming.kafka.member_id import claim_member_id
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.shard.runner import WATCH_SECONDS, ShardRunner
from stream_app.streaming.shard.shard import Shard

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
ANNOUNCE_SECONDS = 1.0  # between two exchanges of who holds which shard
RETRY_SECONDS = 0.5  # before a shard is opened again, so that a lasting fault does not spin


class Worker:
    """`async with Worker(settings) as worker:` runs it. Leaving saves, and raises any fault.

    It keeps snapshots if `settings.state` is set, and serves if `settings.http` is, with any further `pages`.
    """

    def __init__(self, settings: Settings, cluster: Cluster | None = None, pages: Pages = ()) -> None:
        self._context = Context(_with_saved_shards(settings), cluster or KafkaCluster(settings), Metrics())
        self._backend = WorkerBackend(self._context)
        self._pages = pages
        self._stop = threading.Event()
        self._fault: BaseException | None = None
        self._holding: dict[int, asyncio.Task[None]] = {}  # by shard
        self._runners: dict[int, ShardRunner] = {}
        self._wanted: set[int] = set()
        self.url: str | None = None  # of its HTTP server

    @property
    def recommender(self) -> Recommender:
        """Over the shards that it holds now."""
        return self._backend.recommender

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if self._context.settings.http:  # first, so that liveness is answered during a long start
                await stack.enter_async_context(self._backend.writing())
                http = await start_http(
                    self._context.settings, self._backend, self._context.metrics, self._pages
                )
                stack.push_async_callback(http.close)
                self.url = http.url
            self._member = stack.enter_context(claim_member_id(self._context.state))
            self._agents = await stack.enter_async_context(Agents())
            self._running = self._spawn(self._run())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        self.stop()
        async with self._stack:
            await asyncio.wait([self._running])
        if self._fault and kind is None:
            raise self._fault

    def stop(self) -> None:
        """From any thread."""
        self._stop.set()

    async def wait(self) -> None:
        """Until it has stopped."""
        await asyncio.wait([self._running])
        if self._fault:
            raise self._fault

    async def idle(self) -> None:
        """Until all that the topics hold now is in the model, and the lists that follow from it are out."""
        watermarks: dict[str, Watermarks] = {}
        while not self._running.done():
            runners = [self._runners.get(shard) for shard in self._wanted]
            if self._backend.joined and all(runner and runner.shard for runner in runners):
                with suppress(Unreachable, Reopen):
                    watermarks = watermarks or await asyncio.to_thread(self._context.watermarks)
                    if all([await runner.is_idle(watermarks) for runner in runners if runner]):
                        return
            await asyncio.sleep(0.02)
        await self.wait()

    async def _run(self) -> None:
        context = self._context
        await _on_own_thread(context.cluster.prepare, context.settings, self._stop)
        with suppress(Unreachable, Reopen):
            await _on_own_thread(context.watermarks)  # which refuses to join workers that have other shards
        jobs = [_on_own_thread(self._attend_group, asyncio.get_running_loop())]
        jobs.append(_on_own_thread(self._watch_cluster))
        if context.shards > 1:
            jobs.append(_on_own_thread(lambda: Router(context, self._member, self._stop).run()))
        await asyncio.wait([self._spawn(job) for job in jobs])

    def _watch_cluster(self) -> None:
        """The clients retry by themselves, and in silence."""
        away = False
        while not self._stop.wait(REMINDER_SECONDS if away else WATCH_SECONDS):
            was_away, away = away, not self._context.cluster.answers()
            if away:
                log.warning("cannot reach Kafka at %s: retrying", self._context.settings.broker)
            elif was_away:
                log.info("Kafka answers again")

    def _attend_group(self, loop: asyncio.AbstractEventLoop) -> None:
        """The group waits for each callback, so a shard is saved and let go before another worker gets it."""

        def call(coroutine: Coroutine[Any, Any, None]) -> None:
            asyncio.run_coroutine_threadsafe(coroutine, loop).result()

        context, announce_at = self._context, 0.0
        group = context.cluster.join(
            context.topics.shards_group,
            context.topics.shards,
            self._member,
            lambda shards: call(self._take(shards)),
            lambda shards, lost: call(self._let_go(shards, lost)),
        )
        with closing(group):
            try:
                while not self._stop.is_set():
                    group.poll(POLL_SECONDS)
                    self._report()
                    if self._backend.joined and time.monotonic() >= announce_at:
                        self._backend.exchange_addresses(group, self._repartition(), self.url)
                        announce_at = time.monotonic() + ANNOUNCE_SECONDS
            finally:
                call(self._let_go(set(self._wanted), lost=False))

    async def _take(self, shards: set[int]) -> None:
        if not self._stop.is_set():
            if not (self._backend.joined or shards or self._wanted):
                log.info("standing by: other workers hold every shard")
            self._wanted |= shards
            for shard in shards - self._holding.keys():
                self._holding[shard] = self._spawn(self._hold(shard))
            self._backend.joined = True
            self._show_shards()

    async def _let_go(self, shards: set[int], lost: bool) -> None:
        if lost and shards:
            log.warning("lost touch with the workers' group: no new lists until it assigns the shards again")
            self._backend.joined = False  # HTTP goes on with the models as they are
        self._wanted -= shards
        for shard in shards & self._runners.keys():
            self._runners[shard].stop()
        await asyncio.gather(*(self._holding.pop(shard) for shard in shards & self._holding.keys()))

    async def _hold(self, shard: int) -> None:
        channels = await self._agents.channels(shard)
        while shard in self._wanted and not self._stop.is_set():
            runner = self._runners[shard] = ShardRunner(self._context, shard, channels)
            try:
                await runner.run(self._show_shards)
            except (Reopen, Unreachable) as error:
                log.warning("shard %d starts again from its snapshot: %s", shard, str(error))
                await asyncio.sleep(RETRY_SECONDS)
            except Stopped:
                log.info("shard %d was let go unsaved: its next owner reads on from its snapshot", shard)
            finally:
                del self._runners[shard]

    def _show_shards(self) -> None:
        if self._backend.joined:
            self._backend.hold(set(self._wanted), {shard.number: shard.engine for shard in self._shards()})

    def _shards(self) -> list[Shard]:
        """Those that are open. From any thread."""
        return [shard for runner in list(self._runners.values()) if (shard := runner.shard)]

    def _repartition(self) -> Offsets:
        return {shard.number: shard.repartition[shard.number] for shard in self._shards()}

    def _report(self) -> None:
        shards, metrics = self._shards(), self._context.metrics
        metrics.shards.set(len(shards))
        metrics.lag.set(max((shard.lag for shard in shards), default=0))
        metrics.waiting.set(sum(shard.scheduler.waiting for shard in shards))
        metrics.unknown_commands.set(max((shard.control.unknown for shard in shards), default=0))
        self._backend.stalled = sorted(shard.number for shard in shards if shard.monitor.stalled)
        if not self._wanted or self._context.state is None:
            metrics.snapshot_saved()  # there is nothing to save

    def _spawn(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A task whose failure stops the whole worker."""

        async def guarded() -> None:
            try:
                with suppress(Stopped):
                    await job
            except Exception as error:
                self._fault = self._fault or error
                self.stop()

        return asyncio.create_task(guarded())


async def _on_own_thread(action: Callable[..., object], *arguments: object) -> None:
    """For what blocks too long to take up one of the loop's few threads."""
    thread = ThreadPoolExecutor(1)
    try:
        await asyncio.wrap_future(thread.submit(action, *arguments))
    finally:
        thread.shutdown(wait=False)


def _with_saved_shards(settings: Settings) -> Settings:
    """The state's own number of shards stands, so that a reshard needs no change of settings."""
    saved = shard_count(settings.state_folder()) if settings.state else 0
    if saved and settings.worker.shards not in (1, saved):
        raise CowatchError(
            f"{settings.state} holds {saved} shard(s), and worker.shards is {settings.worker.shards}: "
            "`cowatch reshard` changes their number"
        )
    return with_worker(settings, shards=saved or settings.worker.shards)
