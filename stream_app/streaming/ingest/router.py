"""A worker's part in sorting events by publisher. A consumer group assigns the partitions."""

import logging
import threading
from contextlib import closing, suppress

from stream_app.streaming.context import Context
from stream_app.streaming.ingest.consumer import EventConsumer
from stream_app.streaming.ingest.rejected import Rejections
from stream_app.streaming.ingest.repartition import Repartitioner
from stream_app.streaming.kafka.cluster import Reopen, Stopped, Unreachable

log = logging.getLogger(__name__)


class Router:
    """It keeps no state. Wherever it starts, shards drop the repeats and fill the gaps."""

    def __init__(self, context: Context, member: str | None, stop: threading.Event) -> None:
        self._context, self._stop = context, stop
        self._partitions: set[int] = set()
        self._repartitioner: Repartitioner | None = None
        topics = context.topics
        self._group = context.cluster.join(topics.group, topics.events, member, self._assign, self._revoke)

    def run(self) -> None:
        """Until `stop`."""
        with closing(self._group):
            while not self._stop.is_set():
                self._group.poll(0.1)
                try:
                    self._route(set(self._partitions))
                except (Reopen, Unreachable) as error:
                    log.debug("routing starts again: %s", error)  # the shards say it too
                    self._stop.wait(1)
                except Stopped:
                    return

    def _route(self, partitions: set[int]) -> None:
        """For as long as just these partitions are ours."""
        if not partitions:
            return
        context, topics = self._context, self._context.topics
        watermarks = context.watermarks()
        source, committed = watermarks[topics.events], self._group.committed(partitions)
        if not partitions <= source.ends.keys():
            raise Reopen(f"the topic {source.topic} has changed")
        offsets = {
            each: min(max(committed.get(each, (0, ""))[0], source.starts[each]), source.ends[each])
            for each in partitions
        }
        consumer = EventConsumer(context.cluster, context.settings, source, self._stop)
        with (
            closing(context.cluster.writer([topics.shards, topics.rejected], self._stop)) as writer,
            closing(consumer.read(offsets)) as deliveries,
        ):
            rejections = Rejections(writer, source, topics.rejected, context.metrics)
            self._repartitioner = Repartitioner(writer, source, watermarks[topics.shards], offsets)
            try:
                for delivery in deliveries:
                    self._repartitioner.send(rejections.reject(delivery), delivery)
                    if self._repartitioner.is_commit_due():
                        self._group.commit(self._repartitioner.offsets_to_commit())
                        if not context.watermarks()[topics.events].same_layout(source):
                            raise Reopen(f"the topic {source.topic} has changed")
                    self._group.poll(0)
                    if self._partitions != partitions:
                        break
                self._commit()
            finally:
                self._repartitioner = None

    def _commit(self) -> None:
        if self._repartitioner:
            self._group.commit(self._repartitioner.offsets_to_commit())

    def _assign(self, partitions: set[int]) -> None:
        self._partitions |= partitions

    def _revoke(self, partitions: set[int], lost: bool) -> None:
        if not lost:
            with suppress(Stopped):
                self._commit()
        self._partitions -= partitions
