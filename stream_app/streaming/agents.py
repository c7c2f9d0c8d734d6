"""The Faust app: each shard has one agent that consumes batches, and one that ticks and publishes.

Faust reads a topic one event at a time and commits offsets on its own, so its channels here carry whole
batches from our reader instead. An agent only hands the work to the shard's thread, where the kernels run.
"""

import asyncio
import logging
from collections.abc import AsyncIterable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Channels:
    """What feeds one shard's two agents."""

    batches: Any  # of (Target, Delivery)
    polls: Any  # of Target


class Agents:
    """An agent takes one item at a time, so shards that shared a pair would wait for each other."""

    def __init__(self) -> None:
        self._app = _App("cowatch", loop=asyncio.get_running_loop())
        self._channels: dict[int, Channels] = {}  # by shard

    async def channels(self, shard: int) -> Channels:
        """The first call for a shard starts its agents, which run until the app stops."""
        if shard not in self._channels:
            app = self._app
            self._channels[shard] = own = Channels(
                app.channel(maxsize=WAITING_BATCHES), app.channel(maxsize=1)
            )
            await app.agent(own.batches, name=f"consume-{shard}")(consume).start()
            await app.agent(own.polls, name=f"publish-{shard}")(publish).start()
        return self._channels[shard]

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
