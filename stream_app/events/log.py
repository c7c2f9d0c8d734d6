"""A history of events in time order, in memory or, if it is large, on disk."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from stream_app.events.batch import EventBatch
from stream_app.events.database import connect, exactly
from stream_app.events.report import Report

BATCH = 1 << 16  # events
EVENT_BYTES = 100  # in memory while sorting, apart from text
TEXT_BYTES = 60  # of a string, apart from its characters
SPILLED = 2048  # events on one line of the spill file

_NUMBERS = {"timestamp": "DOUBLE", "progress": "FLOAT", "autoplay": "BOOLEAN"}
_TYPES = {field.name: _NUMBERS.get(field.name, "VARCHAR") for field in fields(EventBatch)}


class EventLog:
    """Takes batches in any order. Events with one timestamp stay in the order in which they came."""

    def __init__(
        self,
        batches: Iterable[EventBatch],
        report: Report | None = None,
        *,
        memory_mb: int = 512,
        threads: int = 1,
    ) -> None:
        self.report = report or Report()
        self.count = 0
        self.first, self.last = math.inf, -math.inf  # epoch seconds
        self._memory_mb, self._threads = memory_mb, threads
        self._held: list[EventBatch] = []
        self._folder: Path | None = None
        self._columns: set[str] = set()
        with ExitStack() as self._cleanup:
            self._gather(batches)
            self._sort()
            self._cleanup = self._cleanup.pop_all()

    @property
    def rejected(self) -> Counter[str]:
        """Unusable rows, by reason."""
        return self.report.rejected

    def batches(self) -> Iterator[EventBatch]:
        """All events, from the first, each time that it is called."""
        return self._read_sorted(self._folder) if self._folder else iter(self._held)

    def close(self) -> None:
        self._held = []
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _gather(self, batches: Iterable[EventBatch]) -> None:
        size = 0
        for batch in filter(len, batches):
            self.count += len(batch)
            self.first = min(self.first, float(batch.timestamp.min()))
            self.last = max(self.last, float(batch.timestamp.max()))
            self._held.append(batch)
            size += _size(batch)
            if size > self._memory_mb << 20:
                self._spill()

    def _spill(self) -> None:
        if not self._folder:
            self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cowatch-")))
        with (self._folder / "unsorted").open("ab") as file:
            for batch in self._held:
                for start in range(0, len(batch), SPILLED):
                    columns = _as_lists(batch[start : start + SPILLED])
                    self._columns.update(columns)
                    file.write(msgspec.json.encode(columns) + b"\n")
        self._held = []

    def _sort(self) -> None:
        if self._folder:
            self._sort_on_disk(self._folder)
        elif self._held:
            events = EventBatch.join(self._held)
            self._held = []
            if (np.diff(events.timestamp) < 0).any():
                events = events[np.argsort(events.timestamp, kind="stable")]
            self._held = [events[start : start + BATCH] for start in range(0, len(events), BATCH)]

    def _sort_on_disk(self, folder: Path) -> None:
        types = {name: f"{kind}[]" for name, kind in _TYPES.items() if name in self._columns}
        unnested = ", ".join(f"unnest({name}) AS {name}" for name in types)
        scan = f"read_ndjson($unsorted, columns = {types}, hive_partitioning = false)"
        query = f"""
            COPY (
                SELECT * EXCLUDE (place) FROM (
                    SELECT *, row_number() OVER () AS place
                    FROM (SELECT {unnested} FROM {scan})
                ) ORDER BY timestamp, place
            ) TO $sorted (FORMAT parquet, ROW_GROUP_SIZE {BATCH})"""
        paths = {"unsorted": exactly(folder / "unsorted"), "sorted": str(folder / "sorted")}
        with connect("sort the events", threads=self._threads, memory_mb=self._memory_mb) as database:
            database.execute(query, paths)
        (folder / "unsorted").unlink()

    def _read_sorted(self, folder: Path) -> Iterator[EventBatch]:
        unknown = {"timestamp": "0", "progress": "'nan'::FLOAT", "autoplay": "false"}
        selected = (f"coalesce({name}, {unknown.get(name, repr(''))}) AS {name}" for name in self._columns)
        query = f"""
            SELECT {", ".join(selected)}
            FROM read_parquet(?, file_row_number = true, hive_partitioning = false)
            WHERE file_row_number >= ? AND file_row_number < ?"""
        with connect("read the sorted events") as database:
            for start in range(0, self.count, BATCH):
                found = database.execute(
                    query, [exactly(folder / "sorted"), start, start + BATCH]
                ).fetchnumpy()
                columns: dict[str, Any] = {
                    name: column if name in _NUMBERS else column.tolist() for name, column in found.items()
                }
                yield EventBatch(**columns)


def _as_lists(batch: EventBatch) -> dict[str, Any]:
    columns = {name: column for name in _TYPES if (column := getattr(batch, name)) is not None}
    return {name: column.tolist() if name in _NUMBERS else column for name, column in columns.items()}


def _size(batch: EventBatch) -> int:
    """Bytes, judged by the middle event. Equal strings that are one object count once."""
    middle = len(batch) // 2
    texts = [column for name in _TYPES if name not in _NUMBERS and (column := getattr(batch, name))]
    own = [column[middle] for column in texts if column[middle] is not column[0] or not middle]
    return len(batch) * (EVENT_BYTES + sum(TEXT_BYTES + len(text) for text in own))
