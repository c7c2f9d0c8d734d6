"""The events topic, decoded and in order, as deliveries that say exactly how far they go."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from stream_app.errors import CowatchError
from stream_app.events import EventDecoder
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.settings import Settings
from stream_app.streaming.ingest.arrivals import Arrivals
from stream_app.streaming.ingest.merge import NO_EVENTS, Events, Merge
from stream_app.streaming.kafka.clients import REMINDER_SECONDS
from stream_app.streaming.kafka.cluster import (
    READ_SECONDS,
    Cluster,
    Fetch,
    Offsets,
    Record,
    Reopen,
    Stopped,
    TopicReader,
    Watermarks,
    reached,
)

log = logging.getLogger(__name__)

# In a backlog, ticks and takedowns wait for two deliveries, so one takes well under a tenth of a second.
DELIVERY_EVENTS = 32_768
# Records whose Python objects fit a core's own cache together. A round of the merge costs more than a read.
DECODED_AT_ONCE = 2048
READS_PER_ROUND = DELIVERY_EVENTS // DECODED_AT_ONCE
# Records read ahead for the merge, about 130 bytes each, before the partitions that lead are paused.
HELD_RECORDS = 500_000
# A partition that has a backlog and gives nothing in so many reads, ten seconds' worth, is not waited for.
TIMEOUT_ROUNDS = round(10 / READ_SECONDS)


@dataclass(frozen=True, slots=True)
class Delivery:
    """Once it is applied, so is every event before `offsets`, and none after."""

    events: Events
    offsets: Offsets
    rejections: Sequence[tuple[Record, str]] = ()  # with their reasons; they may lie beyond `offsets`
    arrived: float | None = None  # when its oldest event reached Kafka
    repartition: Offsets = field(default_factory=dict)  # with several shards: the place in their topic

    @property
    def weight(self) -> int:
        """The records that it holds; at least one, since even its offsets must be applied."""
        return max(1, len(self.events) + len(self.rejections))


class EventConsumer:
    """Reads until `stop` is set. It yields even while nothing comes, so a caller never waits long."""

    def __init__(
        self, cluster: Cluster, settings: Settings, watermarks: Watermarks, stop: threading.Event
    ) -> None:
        self._cluster, self.watermarks, self._stop = cluster, watermarks, stop
        self._decoder = EventDecoder(settings.events)

    def read(self, offsets: Offsets) -> Generator[Delivery]:
        merge, timeouts, arrivals = Merge(), _PartitionTimeouts(self._cluster), Arrivals()
        due, arrived = NO_EVENTS, None
        with closing(self._cluster.reader(self.watermarks, offsets)) as reader:
            while not self._stop.is_set():
                arrivals.note(reader.offsets, reader.ends, time.time())
                rejections: Sequence[tuple[Record, str]] = ()
                if len(due) < DELIVERY_EVENTS:  # else more is ripe already
                    events, rejections, first_arrival = self._gather(reader, arrivals)
                    merge.add(events)
                    arrived = arrived or first_arrival
                due = merge.release(timeouts.awaited(reader, merge.heads()), DELIVERY_EVENTS)
                heads = merge.heads()
                _pause_leaders(reader, heads)
                yield Delivery(due, reader.offsets | heads, rejections, arrived)
                if len(due):
                    arrived = None

    def between(self, offsets: Offsets, ends: Offsets) -> Iterator[Delivery]:
        """Exactly the events from `offsets` up to `ends`. Whoever read them first reported the bad ones."""
        if reached(offsets, ends):
            return
        if not offsets.keys() <= self.watermarks.ends.keys():
            raise Reopen(f"the topic {self.watermarks.topic} has new partitions")
        with closing(self.read(offsets)) as deliveries:
            for delivery in deliveries:
                events = delivery.events.where(delivery.events.before(ends))
                yield Delivery(events, {each: min(delivery.offsets[each], ends[each]) for each in offsets})
                if reached(delivery.offsets, ends):
                    return
        raise Stopped

    def _gather(
        self, reader: TopicReader, arrivals: Arrivals
    ) -> tuple[Events, list[tuple[Record, str]], float | None]:
        """What has come, what of it is unusable and why, and when its first event reached Kafka."""
        parts, rejections, arrived = [], [], None
        for read in range(READS_PER_ROUND):
            fetch = reader.read(0 if read else READ_SECONDS, DECODED_AT_ONCE)
            events, unusable = self._decode(fetch)
            parts.append(events)
            rejections += unusable
            if len(events) and arrived is None:
                arrived = arrivals.time_of(int(fetch.partition[0]), int(fetch.offset[0]), time.time())
            if len(fetch.records) < DECODED_AT_ONCE:
                break
        return Events.join(parts), rejections, arrived

    def _decode(self, fetch: Fetch) -> tuple[Events, list[tuple[Record, str]]]:
        if not fetch.records:
            return NO_EVENTS, []
        while True:
            try:
                batch, rejections, rows = self._decoder.decode(fetch.values, time.time())
                break
            except CowatchError as error:  # the schema registry's fault, and none of the events'
                log.warning("%s: retrying", error)
                if self._stop.wait(REMINDER_SECONDS):
                    raise Stopped from error
        events = Events(HashedEvents.of(batch), fetch.partition[rows], fetch.offset[rows])
        return events, [(fetch.records[each.position], each.reason) for each in rejections]


class _PartitionTimeouts:
    """Decides which partitions the merge waits for: those with a backlog, unless they are out of service."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._silent: Counter[tuple[int, int]] = Counter()  # rounds spent waiting, by partition and offset

    def awaited(self, reader: TopicReader, heads: Offsets) -> set[int]:
        backlogged = reader.backlogged()
        starving = [(partition, reader.offsets[partition]) for partition in backlogged - heads.keys()]
        self._silent = Counter({place: self._silent[place] + 1 for place in starving})
        lost = {partition for (partition, _), rounds in self._silent.items() if rounds > TIMEOUT_ROUNDS}
        if lost and heads and not self._cluster.answers():
            self._silent.clear()  # it is the whole cluster that is away, and the order can wait for it
            return backlogged
        return backlogged - lost


def _pause_leaders(reader: TopicReader, heads: Offsets) -> None:
    """Bound the merge's memory. Pausing throws away what was fetched ahead, so it is a last resort."""
    held = {partition: reader.offsets[partition] - head for partition, head in heads.items()}
    share = HELD_RECORDS // len(reader.offsets)
    paused = {partition for partition in reader.paused if held.get(partition, 0) > share // 2}
    if sum(held.values()) > HELD_RECORDS:
        paused |= {partition for partition, count in held.items() if count > share}
    reader.pause(paused)
