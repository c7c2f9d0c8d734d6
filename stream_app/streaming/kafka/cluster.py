"""What a worker needs of its logs. `KafkaCluster` and `MemoryCluster` both give it."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from walker_ext.text.columns import integers

Offsets = dict[int, int]  # by partition: the next record to read
Pair = tuple[bytes | None, bytes | None]  # key and value

# A read waits this long to fill a batch, so it is also what batching adds to an event's delay.
READ_SECONDS = 0.05
READ_RECORDS = 16_384  # enough to spread the cost of a call
# Just below Kafka's default `max.message.bytes`. We write no larger batch, whatever a topic takes.
MAX_BATCH_BYTES = 1_000_000


class Stopped(Exception):
    """A wait was given up because its work was told to stop."""


class Reopen(Exception):
    """The shard must start again from its snapshot. The text says why."""


class Unreachable(CowatchError):
    """The cluster did not answer in time. It may later."""


@dataclass(frozen=True, slots=True)
class Watermarks:
    """Which records a topic holds now."""

    topic: str
    id: str  # differs once the topic has been deleted and made again
    starts: Offsets
    ends: Offsets  # short of any open transaction
    held: Offsets = field(default_factory=dict)  # how many lie beyond `ends`, in the partitions that have any

    def same_layout(self, other: "Watermarks") -> bool:
        return self.id == other.id and len(self.ends) == len(other.ends)


class Record(Protocol):
    """confluent-kafka's `Message`, as far as we use it."""

    def key(self) -> bytes | None: ...
    def value(self) -> bytes | None: ...
    def partition(self) -> int: ...
    def offset(self) -> int: ...
    def headers(self) -> Sequence[tuple[str, bytes]] | None: ...
    def timestamp(self) -> tuple[int, int]:
        """Its kind, and epoch milliseconds."""


@dataclass(frozen=True, slots=True)
class Fetch:
    """Records of one topic, each partition's in order."""

    records: Sequence[Record]
    values: list[bytes | None]
    partition: NDArray[np.int32]
    offset: NDArray[np.int64]

    @classmethod
    def of(cls, records: Sequence[Any], kind: Any) -> Self:
        """`kind` is the records' class. Mapping its methods runs no bytecode for each record."""
        return cls(
            records,
            list(map(kind.value, records)),
            integers(kind.partition, records, len(records)).astype(np.int32),
            integers(kind.offset, records, len(records)),
        )


class TopicReader(Protocol):
    """Reads the committed records of given partitions, from given offsets."""

    offsets: Offsets
    paused: set[int]

    @property
    def ends(self) -> Offsets:
        """The high watermarks, as last heard."""

    def read(self, seconds: float, most: int = READ_RECORDS) -> Fetch: ...

    def backlogged(self) -> set[int]:
        """The partitions that are known to hold more."""

    def pause(self, partitions: Collection[int]) -> None:
        """Read all partitions but these."""

    def close(self) -> None: ...


class TopicWriter(Protocol):
    """Writes in order. Its methods wait for as long as the cluster is away, or raise `Stopped`."""

    def send(
        self,
        topic: str,
        pairs: Iterable[Pair],
        *,
        partition: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None: ...

    def room(self, topic: str) -> int:
        """The bytes that one message's key, value and headers may have together."""

    def flush(self) -> None:
        """Return once all that was sent is acknowledged. Raises `Reopen` if any of it was too large."""

    def close(self) -> None:
        """Drop whatever has not gone out."""


class ConsumerGroup(Protocol):
    """Membership of a consumer group, used only for its assignment of partitions. It reads nothing."""

    def poll(self, seconds: float) -> None:
        """Run the callbacks."""

    def commit(self, offsets: Offsets, note: str = "") -> None:
        """Leave offsets and a note for the group's other members, if possible."""

    def committed(self, partitions: Iterable[int]) -> dict[int, tuple[int, str]]: ...

    def close(self) -> None: ...


class Cluster(Protocol):
    """Every call may block. Those that ask the cluster something may raise `Unreachable`."""

    def prepare(self, settings: Settings, stop: threading.Event) -> None:
        """Wait for the cluster, and create missing topics. Comes first, and may be called again."""

    def answers(self) -> bool:
        """Whether any broker does."""

    def watermarks(self, topics: Iterable[str]) -> dict[str, Watermarks]:
        """Of those of the topics that exist."""

    def reader(self, watermarks: Watermarks, offsets: Offsets) -> TopicReader: ...

    def writer(self, topics: Collection[str], stop: threading.Event) -> TopicWriter:
        """One whose batches fit each of these topics."""

    def join(
        self,
        group: str,
        topic: str,
        member: str | None,
        on_assign: Callable[[set[int]], None],
        on_revoke: Callable[[set[int], bool], None],
    ) -> ConsumerGroup:
        """`member` is a name that outlasts a restart. `on_revoke` is told if the group lost touch with us."""

    def report(self, group: str, topic: str, offsets: Offsets) -> None:
        """Tell lag monitors how far a group with no members has read, if possible."""


def reached(offsets: Offsets, ends: Offsets) -> bool:
    return all(offsets.get(partition, 0) >= end for partition, end in ends.items())


def records_between(offsets: Offsets, ends: Offsets) -> int:
    return sum(max(0, end - offsets.get(partition, 0)) for partition, end in ends.items())


def furthest(one: Offsets, other: Offsets) -> Offsets:
    return one | {partition: max(offset, one.get(partition, 0)) for partition, offset in other.items()}


def offsets_after(partition: NDArray[np.int32], offset: NDArray[np.int64]) -> Offsets:
    """Where each of these records' partitions goes on."""
    last = np.full(partition.max(initial=-1) + 1, -1)
    np.maximum.at(last, partition, offset)
    return {number: value + 1 for number, value in enumerate(last.tolist()) if value >= 0}


def read_until(reader: TopicReader, ends: Offsets, stop: threading.Event) -> Iterator[Fetch]:
    """All that comes before `ends`, and perhaps a little more."""
    while not reached(reader.offsets, ends):
        if stop.is_set():
            raise Stopped
        yield reader.read(READ_SECONDS)


def scan(
    cluster: Cluster, watermarks: Watermarks, offsets: Offsets, stop: threading.Event
) -> Iterator[Record]:
    """The records from `offsets` up to the high watermarks."""
    if not reached(offsets, watermarks.ends):
        with closing(cluster.reader(watermarks, offsets)) as reader:
            for fetch in read_until(reader, watermarks.ends, stop):
                yield from fetch.records


def write_now(cluster: Cluster, topic: str, pairs: Iterable[Pair]) -> None:
    """For a person who is waiting: acknowledged within a few seconds, or `Unreachable`."""
    impatient = threading.Event()
    impatient.set()
    try:
        with closing(cluster.writer([topic], impatient)) as writer:
            writer.send(topic, pairs)
            writer.flush()
    except Reopen as error:
        raise Unreachable(str(error)) from error
    except Stopped as error:
        raise Unreachable(f"Kafka did not confirm the write to {topic}: try again") from error


def record_time(record: Record) -> float:
    """Epoch seconds, by the clock of the producer or of the broker."""
    return record.timestamp()[1] / 1000
