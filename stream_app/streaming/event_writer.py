"""Writes the events that come over HTTP to their topic."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from itertools import chain

from stream_app.errors import CowatchError
from stream_app.serving import Unavailable
from stream_app.streaming.kafka.cluster import Cluster, Pair, Reopen, Stopped, TopicWriter

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0  # after which the producer is told to stop. It then waits for its own grace
MAX_WAITING_BYTES = 32 << 20  # behind the write that is under way: about a quarter of a million events

Write = tuple[Sequence[Pair], asyncio.Future[str | None]]  # messages, and in the end why they failed


class EventWriter:
    """One producer for all requests. Those that come during a write go out together in the next one."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic
        self._producer: TopicWriter | None = None  # made by the first write, which alone needs an ACL
        self._stop = threading.Event()
        self._waiting: list[Write] = []
        self._waiting_bytes = 0
        self._sending: asyncio.Task[None] | None = None

    async def write(self, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        """Returns once Kafka has them all. After `Unavailable` it may have any of them."""
        if self._waiting_bytes > MAX_WAITING_BYTES:
            raise Unavailable("too many events are waiting for Kafka")
        outcome: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((messages, outcome))
        self._waiting_bytes += sum(len(value) for _, value in messages)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_waiting())
        if failure := await asyncio.shield(outcome):
            raise Unavailable(failure)

    async def close(self) -> None:
        self._stop.set()
        if self._sending:
            await self._sending
        await self._discard_producer()

    async def _send_waiting(self) -> None:
        while writes := self._take_waiting():
            timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._stop.set)
            failure = await asyncio.to_thread(self._send, writes)
            timer.cancel()
            # After a failure, those that wait would only wait as long again.
            for _, outcome in writes + (self._take_waiting() if failure else []):
                outcome.set_result(failure)
            if failure:
                log.warning("events from HTTP were refused: %s", failure)
            if failure or self._stop.is_set():
                await self._discard_producer()

    def _take_waiting(self) -> list[Write]:
        writes, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return writes

    def _send(self, writes: list[Write]) -> str | None:
        """Why it failed, if it did."""
        try:
            self._producer = self._producer or self._cluster.writer([self._topic], self._stop)
            self._producer.send(self._topic, chain.from_iterable(messages for messages, _ in writes))
            self._producer.flush()
        except Stopped:
            return f"Kafka did not confirm the write to {self._topic}: try again"
        except (CowatchError, Reopen) as error:
            return str(error)
        except Exception:  # every request that waits must get an answer
            log.exception("writing events failed")
            return "the write failed: the worker's log has the cause"
        return None

    async def _discard_producer(self) -> None:
        """With what it has not sent: the callers were told that it failed, and will send it again."""
        producer, self._producer, self._stop = self._producer, None, threading.Event()
        if producer:
            await asyncio.to_thread(producer.close)
