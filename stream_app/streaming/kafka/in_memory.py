"""A stand-in for a cluster, so that the same agents run with no broker: one partition a topic."""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.streaming.kafka.cluster import MAX_BATCH_BYTES, READ_RECORDS, Fetch, Offsets, Pair, Watermarks
from stream_app.streaming.kafka.topics import ROLES, Topics

_KEPT = ("events", "catalog", "control")  # the rest goes to `on_publish`, and is then forgotten


@dataclass(slots=True)
class _MemoryRecord:
    pair: Pair
    place: int
    milliseconds: int

    def key(self) -> bytes | None:
        return self.pair[0]

    def value(self) -> bytes | None:
        return self.pair[1]

    def partition(self) -> int:
        return 0

    def offset(self) -> int:
        return self.place

    def timestamp(self) -> tuple[int, int]:
        return 0, self.milliseconds


@dataclass
class _Log:
    start: int = 0
    records: list[_MemoryRecord] = field(default_factory=list)
    changed: threading.Condition = field(default_factory=threading.Condition)

    @property
    def end(self) -> int:
        with self.changed:
            return self.start + len(self.records)

    def append(self, pairs: Iterable[Pair]) -> None:
        now = round(time.time() * 1000)
        with self.changed:
            self.records += [_MemoryRecord(pair, place, now) for place, pair in enumerate(pairs, self.end)]
            self.changed.notify_all()


class MemoryCluster:
    """Hands all that a worker writes to `on_publish(role, pairs)`, on one of the worker's threads."""

    def __init__(self, on_publish: Callable[[str, list[Any]], None]) -> None:
        self._on_publish = on_publish
        self._id = uuid.uuid4().hex
        self._logs: dict[str, _Log] = defaultdict(_Log, {role: _Log() for role in _KEPT})
        self._roles: dict[str, str] = {}

    def send_events(self, values: Sequence[bytes]) -> None:
        self._logs["events"].append((None, value) for value in values)

    def send_catalog(self, pairs: Sequence[Pair]) -> None:
        self._logs["catalog"].append(pairs)

    @property
    def backlog(self) -> int:
        """Events not yet read."""
        return len(self._logs["events"].records)

    def prepare(self, settings: Settings, stop: threading.Event) -> None:
        if settings.worker.shards > 1:
            raise CowatchError("several shards need Kafka")
        self._roles = {getattr(Topics.of(settings), role): role for role in ROLES}

    def answers(self) -> bool:
        return True

    def watermarks(self, topics: Iterable[str]) -> dict[str, Watermarks]:
        logs = {topic: self._logs[self._roles[topic]] for topic in topics if topic in self._roles}
        return {
            topic: Watermarks(topic, self._id, {0: log.start}, {0: log.end}) for topic, log in logs.items()
        }

    def reader(self, watermarks: Watermarks, offsets: Offsets) -> "_MemoryReader":
        role = self._roles[watermarks.topic]
        return _MemoryReader(self._logs[role], dict(offsets), forget=role == "events")

    def writer(self, topics: Collection[str], stop: threading.Event) -> "_MemoryWriter":
        return _MemoryWriter(self._write)

    def join(
        self,
        group: str,
        topic: str,
        member: str | None,
        on_assign: Callable[[set[int]], None],
        on_revoke: Callable[[set[int], bool], None],
    ) -> "_MemoryGroup":
        return _MemoryGroup(on_assign)

    def report(self, group: str, topic: str, offsets: Offsets) -> None:
        """Nobody monitors it."""

    def _write(self, topic: str, pairs: list[Pair]) -> None:
        role = self._roles[topic]
        if role in _KEPT:
            self._logs[role].append(pairs)
        elif pairs:
            self._on_publish(role, pairs)


@dataclass
class _MemoryReader:
    log: _Log
    offsets: Offsets
    forget: bool
    paused: set[int] = field(default_factory=set)

    @property
    def ends(self) -> Offsets:
        return {0: self.log.end}

    def read(self, seconds: float, most: int = READ_RECORDS) -> Fetch:
        log = self.log
        with log.changed:
            log.changed.wait_for(self.backlogged, seconds)
            first = self.offsets[0] - log.start
            records = log.records[first : first + most]
            self.offsets[0] += len(records)
            if self.forget:
                del log.records[: first + len(records)]
                log.start = self.offsets[0]
        return Fetch.of(records, _MemoryRecord)

    def backlogged(self) -> set[int]:
        return {0} if self.offsets[0] < self.log.end else set()

    def pause(self, partitions: Collection[int]) -> None:
        """A lone partition never waits for another."""

    def close(self) -> None:
        pass


@dataclass
class _MemoryWriter:
    write: Callable[[str, list[Pair]], None]

    def send(
        self,
        topic: str,
        pairs: Iterable[Pair],
        *,
        partition: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.write(topic, list(pairs))

    def room(self, topic: str) -> int:
        return MAX_BATCH_BYTES

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass
class _MemoryGroup:
    on_assign: Callable[[set[int]], None]
    joined: bool = False

    def poll(self, seconds: float) -> None:
        if not self.joined:
            self.joined = True
            self.on_assign({0})
        time.sleep(seconds)

    def commit(self, offsets: Offsets, note: str = "") -> None:
        pass

    def committed(self, partitions: Iterable[int]) -> dict[int, tuple[int, str]]:
        return {}

    def close(self) -> None:
        pass
