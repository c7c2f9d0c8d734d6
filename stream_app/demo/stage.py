"""A real worker for the demo to play to: in memory, or behind a local Kafka."""

import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from stream_app.demo.board import Board
from stream_app.demo.broadcast import Input
from stream_app.demo.site import player_pages, with_player_key
from stream_app.events import CatalogRecord, EventBatch, encode_catalog, encode_events
from stream_app.serving import Pages
from stream_app.settings import KafkaSettings, Settings, WorkerSettings
from stream_app.streaming.kafka.in_memory import MemoryCluster
from stream_app.streaming.kafka.local_broker import LocalBroker, free_port
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.tools.tail import open_tail
from stream_app.streaming.worker import Worker


@dataclass(frozen=True)
class MemorySender:
    """`Sender`'s twin for a cluster in memory."""

    cluster: MemoryCluster

    def send_events(self, batch: EventBatch) -> None:
        self.cluster.send_events(encode_events(batch))

    def send_catalog(self, records: Iterable[CatalogRecord]) -> None:
        self.cluster.send_catalog([encode_catalog(record) for record in records])


@dataclass(frozen=True)
class Stage:
    sender: Input
    worker: Worker
    board: Board


@asynccontextmanager
async def open_stage(settings: Settings, *, kafka: bool, has_player: bool) -> AsyncIterator[Stage]:
    """Whatever the settings name, it touches neither the user's cluster nor their state."""
    settings = replace(settings, state=None, kafka=KafkaSettings(), worker=WorkerSettings())
    board = Board()
    async with AsyncExitStack() as stack:
        pages: Pages = ()
        if has_player:
            settings = with_player_key(settings)
            pages = stack.enter_context(player_pages(settings))
        sender: Input
        if kafka:
            print("Starting a local Kafka", file=sys.stderr)
            data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cowatch-demo-")))
            settings = replace(settings, broker=stack.enter_context(LocalBroker(free_port(), data)).address)
            sender, worker = stack.enter_context(Sender(settings)), Worker(settings, pages=pages)
            for role in ("recommendations", "trending"):
                stack.enter_context(_relay(settings, role, board))
        else:
            cluster = MemoryCluster(board.receive)
            sender, worker = MemorySender(cluster), Worker(settings, cluster, pages)
        yield Stage(sender, await stack.enter_async_context(worker), board)


@contextmanager
def _relay(settings: Settings, role: str, board: Board) -> Iterator[None]:
    """Meanwhile, copy that topic to the board."""
    stop = threading.Event()

    def copy() -> None:
        with open_tail(settings, role) as tail:
            while not stop.is_set():
                board.receive(role, tail.poll())

    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(copy)
        try:
            yield
        finally:
            stop.set()
        copying.result()
