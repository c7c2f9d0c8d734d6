"""One shard: events, records and commands in, lists and snapshots out. On one thread, unless noted."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from functools import partial

from stream_app.errors import CowatchError
from stream_app.messages import split_key
from stream_app.streaming.context import Context
from stream_app.streaming.control.catalog import ShardCatalog
from stream_app.streaming.control.commands import (
    Command,
    FreezeCommand,
    RepublishCommand,
    RollbackCommand,
    read_commands,
)
from stream_app.streaming.control.readers import ControlReaders
from stream_app.streaming.control.state import ControlState
from stream_app.streaming.erasure.disk import ErasureCleaner
from stream_app.streaming.ingest.consumer import Delivery, EventConsumer
from stream_app.streaming.ingest.rejected import Rejections
from stream_app.streaming.ingest.repartition import RepartitionConsumer, is_in_shard
from stream_app.streaming.kafka.cluster import Reopen, Unreachable, Watermarks, reached, records_between, scan
from stream_app.streaming.shard.checkpoint import Checkpoint, ErasuresApplied, TopicOffsets, resume_events
from stream_app.streaming.shard.monitor import ProgressMonitor
from stream_app.streaming.shard.outputs import Outputs
from stream_app.streaming.shard.restore import lock_store, new_commands, restore
from stream_app.streaming.shard.scheduler import TickScheduler
from stream_app.streaming.shard.snapshots import Saver


class Shard:
    """Making one restores it and reads the records and commands that it missed. `stack` closes it."""

    def __init__(self, context: Context, number: int, stop: threading.Event, stack: ExitStack) -> None:
        self._context, self.number, self._stop = context, number, stop
        cluster, topics, metrics = context.cluster, context.topics, context.metrics

        store = lock_store(stack, context, number, stop)
        self.watermarks = watermarks = context.watermarks()  # after the lock: the last owner is done
        events, control = watermarks[topics.events], watermarks[topics.control]
        commands = read_commands(scan(cluster, control, control.starts, stop))
        self.engine, saved = restore(context, store, commands, watermarks)
        self.offsets = resume_events(saved.events, events, context.settings.worker.accept_gap)
        self.repartition = {number: saved.repartition.resume(watermarks[topics.shards])[number]}
        self.scheduler = TickScheduler(context, number, self.engine, self.offsets, events.ends)
        self.monitor = ProgressMonitor(number, context.settings.worker.stall_timeout)

        mine = partial(is_in_shard, number, context.shards)
        written = [*context.outputs.values(), topics.rejected, topics.control]
        self._writer = stack.enter_context(closing(cluster.writer(written, stop)))
        self._rejections = Rejections(self._writer, events, topics.rejected, metrics)
        self._rejections.recall(cluster, watermarks[topics.rejected], saved, stop)
        self._outputs = Outputs(self.engine, self._writer, context.outputs, metrics)
        self._outputs.recover(cluster, watermarks, saved.outputs, mine, stop)
        self.control = ControlState(self.engine, events, mine)
        self._catalog = ShardCatalog(
            context, self.engine, self.control.concerns, self._writer, watermarks[topics.catalog]
        )
        self._readers = ControlReaders(context, watermarks, self.control, self._catalog, stack)
        self._readers.load(list(commands.values()), saved.catalog, stop)

        interval = context.settings.snapshots.interval
        self._saver = store and stack.enter_context(closing(Saver(store, interval, metrics)))
        self._cleaner = store and ErasureCleaner(store, context.settings.snapshots, saved.erasures)
        self._unticked = self._reconciling = True
        if saved.list_settings != context.list_settings:
            self._outputs.republish()
        self._apply(new_commands(commands, saved, control))
        # Until a snapshot says where reading began, a crash would forget that, and the verdicts since.
        if self._saver and saved.events != TopicOffsets.at(events, self.offsets):
            self._saver.hurry()
        self._save_if_due()

    def deliveries(self) -> Generator[Delivery]:
        """The shard's events from where it stands. Another thread may draw them, ahead of `apply`."""
        context, topics = self._context, self._context.topics
        consumer = EventConsumer(
            context.cluster, context.settings, self.watermarks[topics.events], self._stop
        )
        if context.shards == 1:
            return consumer.read(self.offsets)
        repartition = RepartitionConsumer(
            context.cluster, consumer, self.watermarks[topics.shards], self.number, self._stop
        )
        return repartition.read(self.offsets, self.repartition[self.number])

    def apply(self, delivery: Delivery) -> None:
        usable = self._rejections.reject(delivery)
        events = self.control.erasures.filter(usable).batch
        self.engine.skipped += len(usable) - len(events)
        while len(events):
            if not self.scheduler.room():
                self._tick(self.scheduler.short_tick)
            before, room = self.engine.events, self.scheduler.room()
            self.engine.apply(events[:room])
            events = events[room:]
            self._context.metrics.events.inc(self.engine.events - before)
            self.scheduler.arrived(delivery.arrived)
        if delivery.offsets != self.offsets:
            self._touch()
        self.offsets, self.repartition = delivery.offsets, delivery.repartition or self.repartition

    def poll(self) -> None:
        """All that happens by the clock. Called several times a tick, and cheap when nothing is due."""
        if (commands := self._readers.read()) is not None:
            if self._saver and self.number in (
                each.shard for each in commands if isinstance(each, RollbackCommand)
            ):
                raise Reopen("a rollback was asked for")  # unsaved, so `restore` finds it new
            self._touch()
            self._apply(commands)
        if seconds := self.scheduler.tick_due(self.offsets, self.watermarks[self._context.topics.events]):
            self._tick(seconds)
        self._reconciling = self._outputs.reconcile(self.scheduler.caught_up, self.control.frozen)
        if self._reconciling and self._saver:
            self._saver.changed = True
        self._save_if_due()

    def observe(self) -> None:
        """See how the topics have grown, and tell lag monitors how far we are. From any thread."""
        context, topics = self._context, self._context.topics
        try:
            watermarks = context.watermarks()
        except Unreachable:
            self.monitor.pause()
            raise
        for topic in watermarks.keys() | self.watermarks.keys():
            before, now = self.watermarks.get(topic), watermarks.get(topic)
            if not (before and now and now.same_layout(before)):
                raise Reopen(f"the topic {topic} has changed")
        self.watermarks = watermarks
        others = watermarks[topics.catalog], watermarks[topics.control]
        self.monitor.observe(self.offsets, watermarks[topics.events], others)
        if context.shards == 1:  # else the routers do so
            context.cluster.report(topics.group, topics.events, self.offsets)

    def clean_disk(self) -> None:
        """Of what was erased. From any thread."""
        if self._saver and self._cleaner and self._cleaner.clean():
            self._saver.changed = True  # so that a quiet shard again has a snapshot to fall back on

    @property
    def lag(self) -> int:
        """Records of the events topic that are not yet applied, with those behind an open transaction."""
        events = self.watermarks[self._context.topics.events]
        return records_between(self.offsets, events.ends) + sum(events.held.values())

    def is_idle(self, watermarks: dict[str, Watermarks]) -> bool:
        """Whether all that the topics held then is in the model, and all that follows from it is out."""
        read = {topic: reader.offsets for topic, reader in self._readers.readers.items()}
        read[self._context.topics.events] = self.offsets
        if not all(reached(offsets, watermarks[topic].ends) for topic, offsets in read.items()):
            return False
        busy = self._unticked or self.engine.next_change <= time.time()
        if busy or self._reconciling or not self.scheduler.caught_up:
            return False
        self._writer.flush()
        return True

    def finish(self) -> None:
        """Save for the last time. Raises `Stopped` if Kafka does not take what is still to be sent."""
        if self._saver:
            self._writer.flush()
            with suppress(CowatchError, Reopen):
                self.observe()  # so that the next owner has nothing to write again
            self._saver.finish(self.engine, self._checkpoint())

    def _tick(self, seconds: float) -> None:
        with self._context.metrics.tick_seconds.time():
            started = time.monotonic()
            self._catalog.place_takedowns(caught_up=self.scheduler.has_read_backlog)
            tick = self.engine.tick(time.time(), seconds=seconds, maintenance=self.scheduler.maintenance)
            if len(tick.lists) or len(tick.trending) or len(tick.similar):
                self._touch()
            removed = self._outputs.send(tick)
            self._outputs.withdraw([*self._catalog.withdrawn, *map(split_key, removed)])
            self._catalog.withdrawn.clear()
            work = time.monotonic() - started
            self._writer.flush()
        self._unticked = False
        was_behind = not self.scheduler.caught_up
        self.scheduler.ticked(work)
        if self._saver and self._saver.changed and was_behind and self.scheduler.caught_up:
            self._saver.hurry()  # so that a crash does not read the whole backlog again

    def _save_if_due(self) -> None:
        """The one sequence that exactness rests on. Nothing is applied or sent while it runs."""
        if self._saver and self._saver.is_due():
            self._writer.flush()  # 1. every list, rejection and takedown so far is acknowledged
            checkpoint = self._checkpoint()  # 2. the offsets of just the events that the model holds
            self._saver.begin(self.engine, checkpoint)  # 3. both are copied at one instant, into one file

    def _checkpoint(self) -> Checkpoint:
        """The ends of the topics that we write are a few seconds old, which errs on the safe side."""
        topics, watermarks = self._context.topics, self.watermarks
        return Checkpoint(
            events=TopicOffsets.at(watermarks[topics.events], self.offsets),
            repartition=TopicOffsets.at(watermarks[topics.shards], self.repartition),
            catalog=self._readers.offsets(topics.catalog),
            control=self._readers.offsets(topics.control),
            outputs=self._outputs.checkpoint_offsets(watermarks),
            rejected=TopicOffsets.end_of(watermarks[topics.rejected]),
            rejected_ahead=self._rejections.ahead(),
            list_settings=self._context.list_settings,
            erasures=self._cleaner.applied if self._cleaner else ErasuresApplied(),
        )

    def _apply(self, commands: list[Command]) -> None:
        """Beyond what `ControlState` does with them."""
        if any(isinstance(command, RepublishCommand) for command in commands):
            self._outputs.republish()
        if self._cleaner and self._cleaner.note(self.control.erasures.applied):
            self._touch()
        if self._saver and any(isinstance(command, FreezeCommand | RollbackCommand) for command in commands):
            self._saver.hurry()

    def _touch(self) -> None:
        self._unticked = True
        if self._saver:
            self._saver.changed = True
