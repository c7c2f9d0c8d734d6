"""History files, as events."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stream_app.errors import CowatchError
from stream_app.events.batch import EventBatch
from stream_app.events.chunk import Chunk
from stream_app.events.layout import Layout, plain
from stream_app.events.log import EventLog
from stream_app.events.mapping import OVERSHOOT, EventMapping
from stream_app.events.report import Report, printable
from stream_app.events.table import Source, name_of, pinned, read_table
from stream_app.events.times import DAY, hidden_date, is_ambiguous, orders_of
from stream_app.events.values import Column, is_blank, to_numbers
from stream_app.progress import progress_bar
from stream_app.settings import EventSettings

SAMPLE = 200  # cells that show how a column is written

_SET_FORMAT = "Set events.time_format, or COWATCH_EVENTS_TIME_FORMAT, to"


def read_events(
    source: Source,
    settings: EventSettings | None = None,
    *,
    columns: str | None = None,
    delimiter: str | None = None,
    threads: int = 1,
) -> EventLog:
    """The events of a file, folder, glob, `-` or DataFrame, in time order. Unusable rows are logged."""
    settings, report = settings or EventSettings(), Report()
    batches = scan_events(source, settings, report, columns=columns, delimiter=delimiter)
    log = EventLog(batches, report, memory_mb=settings.sort_memory_mb, threads=threads)
    try:
        report.check(name_of(source), log.count, "events")
    except CowatchError:
        log.close()
        raise
    report.warn()
    return log


def scan_events(
    source: Source, settings: EventSettings, report: Report, *, columns: str | None, delimiter: str | None
) -> Iterator[EventBatch]:
    """The events in the order of the source."""
    mapping, now = EventMapping(settings, report, columns), time.time()
    latest = -1.0
    for chunk in settled_chunks(source, mapping, mapping.layout, report, delimiter):
        _settle_progress(chunk, mapping, report)
        mapped = mapping.apply(chunk, now)
        report_faults(chunk, mapped.faults, report)
        latest = mapped.batch.timestamp.max(initial=latest)
        yield mapped.batch
    if 0 <= latest < DAY and mapping.time_format == "auto":
        report.note("every event is on 1 January 1970: check that the timestamp comes from the right column")
    if mapping.settings.types and "type" not in report.columns and report.columns:
        report.note("no column holds the event's type, so events.types left nothing out")


def settled_chunks(
    source: Source, mapping: EventMapping, layout: Layout, report: Report, delimiter: str | None
) -> Iterator[Chunk]:
    """The chunks of a table. Before the first, `mapping` is told how its times are written."""
    with pinned(source) as found, progress_bar("reading", None, "rows") as bar:

        def read(into: Report) -> Iterator[Chunk]:
            return map(_join_date_and_time, read_table(found, layout, delimiter=delimiter, report=into))

        chunks = read(report)
        if (first := next(chunks, None)) is None:
            return
        if mapping.time_format == "auto":
            mapping.time_format = _time_format(first, lambda: read(Report()))
        _note_float_ids(first, report)
        for chunk in chain([first], chunks):
            yield chunk
            bar.update(len(chunk))


def report_faults(chunk: Chunk, faults: dict[int, str], report: Report) -> None:
    for row, reason in sorted(faults.items()):
        report.reject(reason, "" if reason in report.samples else chunk.describe(row))


def _time_format(first: Chunk, read_again: Callable[[], Iterable[Chunk]]) -> str:
    """What one cell cannot tell and a column can: its unit, or whether the day comes first."""
    sample = _sample(first.get("timestamp"))
    numbers = to_numbers(sample)
    if len(numbers := numbers[np.isfinite(numbers)]) > len(sample) / 2:
        low, middle, high = np.sort(numbers)[[len(numbers) // 10, len(numbers) // 2, -1 - len(numbers) // 10]]
        if (other := hidden_date(middle)) and hidden_date(low) == hidden_date(high) == other:
            raise CowatchError(
                f"{first.where(0)}: times such as {middle:.15g} could be dates or epoch seconds. "
                f"{_SET_FORMAT} {other} or seconds"
            )
        return "nanoseconds" if middle >= 5e17 else "microseconds" if middle >= 5e14 else "auto"
    doubtful = next((cell for cell in sample if is_ambiguous(cell)), None)
    for chunk in read_again() if doubtful else [first]:
        for cell in (chunk.get("timestamp") or ()) if doubtful else sample:
            if len(orders := orders_of(cell)) == 1:
                return orders[0]
    if doubtful:
        row = (first.get("timestamp") or []).index(doubtful)
        raise CowatchError(
            f"{first.where(row)}: '{printable(doubtful)}' could have the day or the month first. "
            f"{_SET_FORMAT} day-first or month-first"
        )
    return "auto"


def _join_date_and_time(chunk: Chunk) -> Chunk:
    """A `time` column counts alone, or as the clock of a `date` column."""
    columns = chunk.columns("timestamp")
    if len(columns) != 2 or plain(list(columns)[1]) != "time":
        return chunk
    (day, days), (clock, clocks) = columns.items()
    if all(re.match(r"\d\d?:\d\d", str(cell)) for cell in _sample(clocks)[:1]):
        joined = [f"{a} {b}" if not is_blank(b) else None for a, b in zip(days, clocks, strict=True)]
        return replace(
            chunk, cells={**chunk.cells, day: joined}, sources=chunk.sources | {"timestamp": (day,)}
        )
    raise CowatchError(
        f"{chunk.where(0)}: timestamp could be the column '{printable(day)}' or '{clock}'. "
        f"Pass --columns timestamp={printable(day)} to say which"
    )


def _settle_progress(chunk: Chunk, mapping: EventMapping, report: Report) -> None:
    """Tell percent from fractions, by a column's name and its first values."""
    for name, column in chunk.columns("progress").items():
        if (sample := _sample(column)) and np.isnan(to_numbers(sample)).all():
            report.note(f"'{printable(name)}' holds no numbers, so progress is unknown")
        if name in mapping.scales or mapping.scales_itself(name):
            continue
        numbers = to_numbers(column)
        if not len(numbers := numbers[np.isfinite(numbers) & (numbers > 0)]):
            continue
        named = re.search("percent|pct", plain(name))
        if np.mean(numbers > OVERSHOOT) < 0.2 and not (named and numbers.max() > OVERSHOOT):
            mapping.scales[name] = 1.0
        elif named or np.mean(numbers > 100) < 0.02:
            mapping.scales[name] = 100.0
            if not named:
                report.note(f"'{printable(name)}' goes up to {numbers.max():g}, and is read as percent")
        else:
            raise CowatchError(
                f"{chunk.where(0)}: '{printable(name)}' goes up to {numbers.max():g}, so it is neither a "
                "fraction nor percent. Set events.progress_scale, or pass --columns duration=NAME if it is "
                "a position, or --columns progress= to go without"
            )


def _note_float_ids(chunk: Chunk, report: Report) -> None:
    sample = _sample(chunk.get("video_id"))
    if sample and all(isinstance(cell, str) and re.fullmatch(r"\d+\.0", cell) for cell in sample):
        report.note(f"ids stay as typed: the video '{sample[0]}' is not the video '{sample[0][:-2]}'")


def _sample(column: Column | None) -> Column:
    cells = column or ()
    return [cell for cell in cells[:: len(cells) // SAMPLE + 1] if not is_blank(cell)]
