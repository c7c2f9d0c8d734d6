"""What a worker gives its HTTP server: its models, the way to the other workers, and writes to Kafka."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogUpdate, encode_catalog
from stream_app.experiments import Impression, encode_impression
from stream_app.model.ids import shard_of
from stream_app.recommender import Recommender
from stream_app.serving import Unavailable
from stream_app.streaming.context import Context
from stream_app.streaming.control.commands import FreezeCommand
from stream_app.streaming.event_writer import EventWriter
from stream_app.streaming.kafka.cluster import (
    ConsumerGroup,
    Offsets,
    Pair,
    Reopen,
    Stopped,
    TopicWriter,
    Unreachable,
    write_now,
)

log = logging.getLogger(__name__)

# While Kafka is away, this many impressions wait, and then the oldest are dropped: requests never block.
WAITING_IMPRESSIONS = 100_000
IMPRESSION_SECONDS = 0.2  # between two sendings


class WorkerBackend:
    """See `stream_app.serving.Backend`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._assigned: set[int] | None = None  # until the group has first answered
        self._open: set[int] = set()
        self._addresses: dict[int, str] = {}  # of the other workers, by shard
        self._impressions: deque[Impression] = deque(maxlen=WAITING_IMPRESSIONS)
        self._events = EventWriter(context.cluster, context.topics.events)
        self.recommender = Recommender()
        self.joined = False
        self.stalled: list[int] = []  # the shards that make no progress on a backlog

    def hold(self, assigned: set[int], engines: Mapping[int, Engine]) -> None:
        """Serve these engines. The other assigned shards are still being restored."""
        self._assigned, self._open = assigned, set(engines)
        self.recommender = Recommender(*engines.values(), clock=time.time)

    def exchange_addresses(self, group: ConsumerGroup, places: Offsets, url: str | None) -> None:
        """Each shard's owner leaves its URL as the note of a commit, where the others look it up. Blocks."""
        if places:
            group.commit(places, url or "")
        others = range(self._context.shards) - places.keys()
        with suppress(Unreachable):
            notes = group.committed(others) if others and url else {}
            self._addresses = {shard: note for shard, (_, note) in notes.items() if note not in ("", url)}

    def why_unready(self) -> str | None:
        if self._assigned is None:
            return "waiting for Kafka"
        if self._assigned - self._open:
            return "restoring the model and reading the catalogue"
        return None if self._open or self._addresses else "standing by, with no worker to ask"

    def why_stalled(self) -> str | None:
        return f"shard {stalled[0]} makes no progress on its backlog" if (stalled := self.stalled) else None

    def owner(self, publisher: str) -> str | None:
        shard = shard_of(publisher, self._context.shards)
        if shard in self._open:
            return None
        if shard in (self._assigned or ()) or shard not in self._addresses:
            raise Unavailable("no worker serves this publisher just now")
        return self._addresses[shard]

    def peers(self) -> Sequence[str]:
        return sorted({url for shard, url in self._addresses.items() if shard not in self._open})

    async def write_events(self, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        self._require_topics()
        await self._events.write(messages)

    async def write_catalog(self, updates: Sequence[CatalogUpdate]) -> None:
        await self._write(self._context.topics.catalog, map(encode_catalog, updates))

    async def freeze(self, publisher: str, frozen: bool) -> None:
        await self._write(self._context.topics.control, [FreezeCommand(publisher, frozen).pair()])

    def write_impressions(self, impressions: Sequence[Impression]) -> None:
        self._impressions.extend(impressions)

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Sends events and impressions meanwhile, and the last of them on leaving."""
        stop = threading.Event()
        thread = threading.Thread(target=self._send_impressions, args=[stop], name="impressions")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            await asyncio.gather(asyncio.to_thread(thread.join), self._events.close())

    def _require_topics(self) -> None:
        if self._assigned is None:
            raise Unavailable("waiting for Kafka")

    async def _write(self, topic: str, pairs: Iterable[Pair]) -> None:
        self._require_topics()
        try:
            await asyncio.to_thread(write_now, self._context.cluster, topic, pairs)
        except CowatchError as error:
            raise Unavailable(str(error)) from error

    def _send_impressions(self, stop: threading.Event) -> None:
        while not stop.wait(IMPRESSION_SECONDS) or self._impressions:
            if not self._impressions:
                continue
            try:
                with closing(
                    self._context.cluster.writer([self._context.topics.impressions], stop)
                ) as writer:
                    while not stop.wait(IMPRESSION_SECONDS) or self._impressions:
                        self._drain(writer)
            except Stopped:
                log.warning("the last impressions were lost, since Kafka is away")
                return
            except (CowatchError, Reopen) as error:
                log.error("impressions were lost: %s", error)

    def _drain(self, writer: TopicWriter) -> None:
        due = [self._impressions.popleft() for _ in range(len(self._impressions))]
        writer.send(self._context.topics.impressions, map(encode_impression, due))
        writer.flush()
