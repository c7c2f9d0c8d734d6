"""A history of events in time order, in memory or, if it is large, on disk."""

import math
import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import EventBatch
from stream_app.events.files.database import connect, exactly
from stream_app.events.files.direction import RowDirection, Signs
from stream_app.events.report import ReadReport
from stream_app.events.schema import COLUMNS, ColumnKind

BATCH = 1 << 16  # events
THREAD_MB = 128  # what a thread of the database needs in order to sort
EVENT_BYTES = 100  # in memory while sorting, apart from text
TEXT_BYTES = 60  # of a string, apart from its characters

# For each kind of column: its type in the database, and what stands for unknown. A list is held as JSON.
_IN_DATABASE = {
    ColumnKind.TEXT: ("VARCHAR", "''"),
    ColumnKind.IDS: ("VARCHAR", "'null'"),
    ColumnKind.TIME: ("DOUBLE", "'nan'::DOUBLE"),
    ColumnKind.NUMBER: ("FLOAT", "'nan'::FLOAT"),
    ColumnKind.FLAG: ("BOOL", "false"),
    ColumnKind.TYPE: ("UTINYINT", "0::UTINYINT"),
}


class EventLog:
    """Takes batches in any order. Events with one timestamp stay in the order in which they came.

    Batches that are the rows of a table may run from the newest to the oldest; such events are then reversed.
    """

    def __init__(
        self,
        batches: Iterable[EventBatch],
        report: ReadReport | None = None,
        *,
        memory_mb: int = 512,
        threads: int = 1,
        are_rows: bool = False,
    ) -> None:
        self.report = report or ReadReport()
        self.count = 0
        self.play_count = 0  # the others are feedback
        self.first, self.last = math.inf, -math.inf  # epoch seconds
        self._in_memory: list[EventBatch] = []
        self._on_disk: Path | None = None
        self._columns: set[str] = set()  # those that any batch on disk has
        self._cleanup = ExitStack()
        self._direction = RowDirection() if are_rows else None
        self._signs: list[Signs] = []  # of the rows that are not yet sorted or in the database
        pending, size = self._count(batches), 0
        held: deque[EventBatch] = deque()
        for batch in pending:
            held.append(batch)
            if (size := size + _size(batch)) > memory_mb << 20:
                self._sort_on_disk(chain(_drain(held), pending), memory_mb, threads)
        if held:
            self._sort_in_memory(EventBatch.join(list(_drain(held))))

    @property
    def rejected(self) -> Counter[str]:
        """Unusable rows, by reason."""
        return self.report.rejected

    def batches(self) -> Iterator[EventBatch]:
        """All events, from the first, each time that it is called."""
        return self._read_sorted(self._on_disk) if self._on_disk else iter(self._in_memory)

    def close(self) -> None:
        self._in_memory = []
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _count(self, batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
        for batch in filter(len, batches):
            self.count += len(batch)
            self.play_count += int(batch.is_play().sum())
            self.first = min(self.first, float(batch.timestamp.min()))
            self.last = max(self.last, float(batch.timestamp.max()))
            self._signs.append(
                self._direction.observe(batch) if self._direction else np.zeros(len(batch), np.int8)
            )
            yield batch

    def _take_signs(self, count: int) -> Signs:
        signs = np.concatenate(self._signs)
        self._signs = [signs[count:]]
        return signs[:count]

    def _sort_in_memory(self, events: EventBatch) -> None:
        signs = self._take_signs(len(events))
        if self._direction and self._direction.any_falls:
            places = np.arange(len(events)) * np.where(signs, signs, self._direction.usual)
            events = events[np.lexsort((places, events.timestamp))]
        elif (np.diff(events.timestamp) < 0).any():
            events = events[np.argsort(events.timestamp, kind="stable")]
        self._in_memory = [events[start : start + BATCH] for start in range(0, len(events), BATCH)]

    def _sort_on_disk(self, batches: Iterator[EventBatch], memory_mb: int, threads: int) -> None:
        """The result goes to a file, so that the database's memory is free while the events are used."""
        threads = max(1, min(threads, memory_mb // THREAD_MB))
        with (
            ExitStack() as stack,
            connect(
                "sort the events in events.sort_memory_mb", threads=threads, memory_mb=memory_mb
            ) as database,
        ):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cowatch-"))) / "sorted"
            schema = ", ".join(f'"{name}" {_IN_DATABASE[field.kind][0]}' for name, field in COLUMNS.items())
            # A checkpoint compresses the table, which is read only once: that took a third of the time.
            database.execute("SET checkpoint_threshold = '1TB'")
            database.execute(f"CREATE TABLE events ({schema}, sign TINYINT)")
            for batch in _regroup(batches):
                arrays = {name: _to_database(name, column) for name, column in batch.columns().items()}
                self._columns.update(arrays)
                arrays["sign"] = self._take_signs(len(batch))
                database.register("batch", arrays).execute("INSERT INTO events BY NAME FROM batch")
            selected = ", ".join(f'"{name}"' for name in self._columns)
            place = "rowid"
            if self._direction and self._direction.any_falls:
                place += f" * coalesce(nullif(sign, 0), {self._direction.usual})"
            ordered = f"SELECT {selected} FROM events ORDER BY timestamp, {place}"
            database.execute(f"COPY ({ordered}) TO ? (FORMAT parquet, ROW_GROUP_SIZE {BATCH})", [str(path)])
            self._on_disk, self._cleanup = path, stack.pop_all()

    def _read_sorted(self, path: Path) -> Iterator[EventBatch]:
        selected = ", ".join(
            f'coalesce("{name}", {_IN_DATABASE[COLUMNS[name].kind][1]}) AS "{name}"' for name in self._columns
        )
        query = f"""
            SELECT {selected} FROM read_parquet(?, file_row_number = true, hive_partitioning = false)
            WHERE file_row_number >= ? AND file_row_number < ?"""
        with connect("read the sorted events") as database:
            database.execute("SET enable_external_file_cache = false")  # each part is read once
            for start in range(0, self.count, BATCH):
                found = database.execute(query, [exactly(path), start, start + BATCH]).fetchnumpy()
                yield EventBatch(**{name: _from_database(name, column) for name, column in found.items()})


def _to_database(name: str, column: Any) -> NDArray[Any]:
    kind = COLUMNS[name].kind
    if kind is ColumnKind.IDS:
        column = [msgspec.json.encode(ids).decode() for ids in column]
    return np.ascontiguousarray(column, kind.dtype or object)


def _from_database(name: str, column: NDArray[Any]) -> Any:
    kind = COLUMNS[name].kind
    if kind is ColumnKind.IDS:
        return list(map(msgspec.json.decode, column))
    return column if kind.dtype else column.tolist()


def _drain(held: deque[EventBatch]) -> Iterator[EventBatch]:
    """Lets go of each batch as it is used."""
    while held:
        yield held.popleft()


def _regroup(batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    """Few large batches, since each costs a statement."""
    group, count = [], 0
    for batch in batches:
        group.append(batch)
        if (count := count + len(batch)) >= BATCH:
            yield EventBatch.join(group)
            group, count = [], 0
    if group:
        yield EventBatch.join(group)


def _size(batch: EventBatch) -> int:
    """Bytes, judged by the middle event. Equal strings that are one object count once."""
    middle = len(batch) // 2
    texts = [column for name, column in batch.columns().items() if COLUMNS[name].kind is ColumnKind.TEXT]
    own = [column[middle] for column in texts if column[middle] is not column[0] or not middle]
    shown = sum(TEXT_BYTES + len(video) for videos in batch.videos or () if videos for video in videos)
    return len(batch) * (EVENT_BYTES + sum(TEXT_BYTES + len(text) for text in own)) + shown
