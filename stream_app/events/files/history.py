"""History files, as events."""

import time
from collections.abc import Iterator
from itertools import chain

from stream_app.errors import CowatchError
from stream_app.events.batch import EventBatch
from stream_app.events.chunk import TableChunk
from stream_app.events.files.conventions import (
    infer_progress_unit,
    join_date_and_time,
    note_float_ids,
    refuse_misspelt_publisher,
    time_format_of,
)
from stream_app.events.files.log import EventLog
from stream_app.events.files.table import Source, name_of, pinned, read_table
from stream_app.events.layout import Layout
from stream_app.events.mapping import EventMapping, Mapped
from stream_app.events.report import ReadReport
from stream_app.events.times import DAY
from stream_app.progress import progress_bar
from stream_app.settings import EventSettings


def read_events(
    source: Source,
    settings: EventSettings | None = None,
    *,
    columns: str | None = None,
    delimiter: str | None = None,
    threads: int = 1,
) -> EventLog:
    """The events of a file, folder, glob, `-` or DataFrame, in time order. Unusable rows are logged."""
    settings, report = settings or EventSettings(), ReadReport()
    batches = scan_events(source, settings, report, columns=columns, delimiter=delimiter)
    log = EventLog(batches, report, memory_mb=settings.sort_memory_mb, threads=threads, are_rows=True)
    try:
        report.check(name_of(source), log.count, "events")
    except CowatchError:
        log.close()
        raise
    report.warn()
    return log


def scan_events(
    source: Source, settings: EventSettings, report: ReadReport, *, columns: str | None, delimiter: str | None
) -> Iterator[EventBatch]:
    """The events in the order of the source."""
    for chunk, mapped in mapped_chunks(source, settings, report, time.time(), columns, delimiter):
        report_faults(chunk, mapped.faults, report)
        yield mapped.batch


def mapped_chunks(
    source: Source,
    settings: EventSettings,
    report: ReadReport,
    now: float,
    columns: str | None = None,
    delimiter: str | None = None,
) -> Iterator[tuple[TableChunk, Mapped]]:
    """Each chunk of a table, with its events."""
    mapping, latest = EventMapping(settings, report, columns), -1.0
    for chunk in checked_chunks(source, mapping, mapping.layout, report, delimiter):
        infer_progress_unit(chunk, mapping, report)
        mapped = mapping.apply(chunk, now)
        latest = mapped.batch.timestamp.max(initial=latest)
        yield chunk, mapped
    mapping.note_mixed_types()
    if 0 <= latest < DAY and mapping.time_format == "auto":
        report.note("every event is on 1 January 1970: check that the timestamp comes from the right column")
    if mapping.settings.types and "type" not in report.columns and report.columns:
        report.note("no column holds the event's type, so events.types left nothing out")


def checked_chunks(
    source: Source, mapping: EventMapping, layout: Layout, report: ReadReport, delimiter: str | None
) -> Iterator[TableChunk]:
    """The chunks of a table. Before the first, `mapping` is told how its times are written."""
    with pinned(source) as found, progress_bar("reading", None, "rows") as bar:

        def read(into: ReadReport) -> Iterator[TableChunk]:
            return map(join_date_and_time, read_table(found, layout, delimiter=delimiter, report=into))

        chunks = read(report)
        if (first := next(chunks, None)) is None:
            return
        if mapping.time_format == "auto":
            mapping.time_format = time_format_of(first, lambda: read(ReadReport()))
        note_float_ids(first, report)
        for chunk in chain([first], chunks):
            refuse_misspelt_publisher(chunk, mapping, report)
            yield chunk
            bar.update(len(chunk))


def report_faults(chunk: TableChunk, faults: dict[int, str], report: ReadReport) -> None:
    for row, reason in sorted(faults.items()):
        report.reject(reason, "" if reason in report.samples else chunk.describe(row))
