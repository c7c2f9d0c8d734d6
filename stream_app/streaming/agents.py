"""The Faust app: one agent consumes batches, and one ticks and publishes.

Faust reads a topic one event at a time and commits offsets on its own, so its channels here carry whole
batches from our reader instead. An agent only hands the work to the shard's thread, where the kernels run.
"""

import asyncio
import logging
from collections.abc import AsyncIterable
from typing import Any, Protocol

import faust
import faust.app

from stream_app.streaming.ingest.consumer import Delivery

# Faust announces each of its services as it starts and stops.
for name in ("faust", "mode"):
    logging.getLogger(name).setLevel(logging.ERROR)

# Small batches that may gather behind a long tick. Each shard bounds the events in its own.
WAITING_BATCHES = 256


class Target(Protocol):
    """Neither method raises: Faust would drop the batch and go on to the next."""

    async def apply(self, delivery: Delivery) -> None: ...
    async def poll(self) -> None: ...


class _App(faust.App):
    """With no Kafka client, web server, table or folder of Faust's own."""

    logger = logging.getLogger("faust")

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka = False
        enable_web = False
        enable_sensors = False

    async def on_first_start(self) -> None:
        pass

    async def on_start(self) -> None:
        self.finalize()
        self.flow_control.resume()

    async def on_started(self) -> None:
        pass


class Agents:
    def __init__(self) -> None:
        self._app = app = _App("cowatch", loop=asyncio.get_running_loop())
        self.batches: Any = app.channel(maxsize=WAITING_BATCHES)
        self.polls: Any = app.channel(maxsize=1)
        app.agent(self.batches)(consume)
        app.agent(self.polls)(publish)

    async def __aenter__(self) -> "Agents":
        await self._app.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._app.stop()


async def consume(batches: AsyncIterable[tuple[Target, Delivery]]) -> None:
    """Learn from each batch of events."""
    async for shard, delivery in batches:
        await shard.apply(delivery)


async def publish(polls: AsyncIterable[Target]) -> None:
    """Read records and commands, tick when it is time, and send the lists that changed."""
    async for shard in polls:
        await shard.poll()
