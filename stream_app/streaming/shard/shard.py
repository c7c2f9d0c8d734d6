"""One shard: events and rules in, lists and snapshots out. All on one thread, unless it says otherwise."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress

from stream_app.errors import CowatchError
from stream_app.messages import split_key
from stream_app.streaming.context import Context
from stream_app.streaming.control.commands import Freeze, Order, Republish, Rollback, read_orders
from stream_app.streaming.control.erasure import Sieve
from stream_app.streaming.control.readers import Following
from stream_app.streaming.control.state import Rules
from stream_app.streaming.ingest.consumer import Delivery, Feed
from stream_app.streaming.ingest.rejected import Rejections
from stream_app.streaming.ingest.repartition import ParcelFeed, shard_of
from stream_app.streaming.kafka.cluster import Extent, Reopen, reached, scan
from stream_app.streaming.shard.checkpoint import Mark, Position, resume_events
from stream_app.streaming.shard.outputs import Outputs
from stream_app.streaming.shard.restore import lock_store, new_orders, restore
from stream_app.streaming.shard.scheduler import Pace
from stream_app.streaming.shard.snapshots import Saver


class Shard:
    """Making one restores it and reads the rules that it has missed. `stack` lets go of what it holds."""

    def __init__(self, context: Context, number: int, stop: threading.Event, stack: ExitStack) -> None:
        self._context, self.number, self._stop = context, number, stop
        cluster, topics, metrics = context.cluster, context.topics, context.metrics

        store = lock_store(stack, context, number, stop)
        self.extents = extents = context.extents()  # after the lock, so the former owner has written its last
        events, control, catalog = extents[topics.events], extents[topics.control], extents[topics.catalog]
        orders = read_orders(scan(cluster, control, control.starts, stop))
        self.engine, saved = restore(context, store, orders, extents)
        self.offsets = resume_events(saved.events, events, context.settings.worker.accept_gap)
        self.parcels = {number: saved.parcels.resume(extents[topics.shards])[number]}
        self.pace = Pace(context, number, self.engine, self.offsets, events.ends)

        self._writer = stack.enter_context(closing(cluster.writer(stop)))
        self._rejections = Rejections(self._writer, events, topics.rejected, metrics)
        self._rejections.recall(cluster, extents[topics.rejected], saved, stop)
        self._outputs = Outputs(self.engine, self._writer, context.outputs, metrics)
        self._outputs.recover(cluster, extents, saved.outputs, self._is_mine, stop)
        self._rules = Rules(self.engine, self._is_mine, self._writer, catalog, control.topic, context.state)
        self._sieve = Sieve(events)
        self._following = Following(context, extents, self._rules, self._sieve, stack)
        self._following.load(list(orders.values()), saved.catalog, stop)

        interval = context.settings.snapshots.interval
        self._saver = store and stack.enter_context(closing(Saver(store, interval, metrics)))
        self._unticked = self._mending = True
        self._obey(new_orders(orders, saved, control))
        # Until a snapshot says where reading began, a crash would forget that, and the verdicts since.
        if self._saver and saved.events != Mark.at(events, self.offsets):
            self._saver.hurry()
        self._save_if_due()

    def deliveries(self) -> Generator[Delivery]:
        """The shard's events from where it stands. Another thread may draw them, ahead of `apply`."""
        context, topics = self._context, self._context.topics
        feed = Feed(context.cluster, context.settings, self.extents[topics.events], self._stop)
        if context.shards == 1:
            return feed.read(self.offsets)
        parcels = ParcelFeed(context.cluster, feed, self.extents[topics.shards], self.number, self._stop)
        return parcels.read(self.offsets, self.parcels[self.number])

    def apply(self, delivery: Delivery) -> None:
        usable = self._rejections.settle(delivery)
        events = self._sieve.sift(usable).batch
        self.engine.skipped += len(usable) - len(events)
        while len(events):
            if not self.pace.room():
                self._tick(self.pace.short_tick)
            before, room = self.engine.events, self.pace.room()
            self.engine.apply(events[:room])
            events = events[room:]
            self._context.metrics.events.inc(self.engine.events - before)
            self.pace.arrived(delivery.arrived)
        if delivery.offsets != self.offsets:
            self._touch()
        self.offsets, self.parcels = delivery.offsets, delivery.parcels or self.parcels

    def beat(self) -> None:
        """All that happens by the clock. Called several times a tick, and cheap when nothing is due."""
        if (orders := self._following.read()) is not None:
            if self._saver and self.number in (each.shard for each in orders if isinstance(each, Rollback)):
                raise Reopen("a rollback was ordered")  # unsaved, so that the order is still new to `restore`
            self._touch()
            self._obey(orders)
        if seconds := self.pace.tick_due(self.offsets, self.extents[self._context.topics.events]):
            self._tick(seconds)
        self._mending = self._outputs.mend(self.pace.caught_up, self._rules.frozen)
        if self._mending and self._saver:
            self._saver.changed = True
        self._save_if_due()

    def observe(self) -> None:
        """See how the topics have grown, and tell lag monitors how far we are. From any thread."""
        context, extents = self._context, self._context.extents()
        for topic in extents.keys() | self.extents.keys():
            before, now = self.extents.get(topic), extents.get(topic)
            if not (before and now and now.same_layout(before)):
                raise Reopen(f"the topic {topic} has changed")
        self.extents = extents
        if context.shards == 1:  # else the routers do so
            context.cluster.report(context.topics.group, context.topics.events, self.offsets)

    def has_settled(self, extents: dict[str, Extent]) -> bool:
        """Whether all that the topics held then is in the model, and all that follows from it is out."""
        read = {topic: reader.offsets for topic, reader in self._following.readers.items()}
        read[self._context.topics.events] = self.offsets
        if not all(reached(offsets, extents[topic].ends) for topic, offsets in read.items()):
            return False
        busy = self._unticked or self.engine.waiting or self.engine.catalog.next_change() <= time.time()
        if busy or self._mending or not self.pace.caught_up:
            return False
        self._writer.flush()
        return True

    def finish(self) -> None:
        """Save for the last time. Raises `Stopped` if Kafka does not take what is still to be sent."""
        if self._saver:
            self._writer.flush()
            with suppress(CowatchError, Reopen):
                self.observe()  # so that the next owner has nothing to write again
            self._saver.finish(self.engine, self._position())

    def _tick(self, seconds: float) -> None:
        with self._context.metrics.tick_seconds.time():
            started = time.monotonic()
            tick = self.engine.tick(time.time(), seconds=seconds, maintenance=self.pace.upkeep)
            if len(tick.lists) or len(tick.trending) or len(tick.similar):
                self._touch()
            removed = self._outputs.send(tick)
            self._outputs.withdraw([*self._rules.withdrawn, *map(split_key, removed)])
            self._rules.withdrawn.clear()
            work = time.monotonic() - started
            self._writer.flush()
        self._unticked = False
        was_behind = not self.pace.caught_up
        self.pace.ticked(work)
        if self._saver and self._saver.changed and was_behind and self.pace.caught_up:
            self._saver.hurry()  # so that a crash does not read the whole backlog again

    def _save_if_due(self) -> None:
        """The one sequence that exactness rests on. Nothing is applied or sent while it runs."""
        if self._saver and self._saver.is_due():
            self._writer.flush()  # 1. every list, rejection and takedown so far is acknowledged
            position = self._position()  # 2. the offsets of just the events that the model holds
            self._saver.begin(self.engine, position)  # 3. both are copied at one instant, into one file

    def _position(self) -> Position:
        """The ends of the topics that we write are a few seconds old, which errs on the safe side."""
        topics, extents = self._context.topics, self.extents
        return Position(
            events=Mark.at(extents[topics.events], self.offsets),
            parcels=Mark.at(extents[topics.shards], self.parcels),
            catalog=self._following.mark(topics.catalog),
            control=self._following.mark(topics.control),
            outputs=self._outputs.marks(extents),
            rejected=Mark.end_of(extents[topics.rejected]),
            rejected_ahead=self._rejections.ahead(),
        )

    def _obey(self, orders: list[Order]) -> None:
        """Beyond what `Rules` does with them."""
        if any(isinstance(order, Republish) for order in orders):
            self._outputs.republish()
        if self._saver and any(isinstance(order, Freeze | Rollback) for order in orders):
            self._saver.hurry()

    def _is_mine(self, publisher: str) -> bool:
        return shard_of(publisher, self._context.shards) == self.number

    def _touch(self) -> None:
        self._unticked = True
        if self._saver:
            self._saver.changed = True
