"""Catalogue files, as records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.events.catalog.messages import field_meant, to_list, to_record
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.chunk import TableChunk
from stream_app.events.files.log import EventLog
from stream_app.events.files.table import Source, name_of, read_table
from stream_app.events.layout import Layout, Names
from stream_app.events.report import ReadReport, printable
from stream_app.events.schema import PUBLISHER, VIDEO
from stream_app.events.values import Column, is_blank

MIN_FLAGS = 5  # so many columns of 0 and 1 are tags, as the genres of MovieLens 100K are
NO_ID = (None, "", UNSET)

CATALOG = Layout(
    {
        "video_id": Names(VIDEO.usual, weaker="id " + VIDEO.weaker),
        "publisher_id": PUBLISHER,
        "title": Names("video_title movie_title", weaker="name", also="headline"),
        "description": Names(also="synopsis summary overview plot desc abstract"),
        "tags": Names(
            also="tag genres genre categories category keywords topics topic themes theme labels subject "
            "series show channel software job difficulty level",
            several=True,
        ),
        "available": Names("is_available"),
        "unsafe": Names("is_unsafe"),
        "available_from": Names("valid_from embargo_until"),
        "available_until": Names("available_to valid_until valid_to expires_at expires expiry"),
        "countries": Names("allowed_countries territories"),
        "duration": Names("duration_seconds duration_s length_seconds"),
        "pinned": Names(),
        "blocked": Names(),
    },
    required=("video_id",),
    order=("video_id", "title"),
)


def read_catalog(
    source: Source, *, columns: str | None = None, delimiter: str | None = None, publisher: str | None = None
) -> list[CatalogRecord]:
    """The records of a file, in its order. `publisher` is for those that name none.

    A row with no id is skipped and logged. One that is malformed, or whose rules cannot be read, is an
    error: without its record, the video would be available to all.
    """
    return _read(source, CATALOG.with_columns(columns), delimiter, publisher)


def catalog_of(source: Source | Sequence[CatalogRecord] | None) -> Sequence[CatalogRecord]:
    """The records of a catalogue that is given beside a history, to which any `--columns` belongs."""
    if source is None or isinstance(source, list | tuple):
        return source or ()
    return _read(source, replace(CATALOG, has_option=False), None, None)


def match_catalog(records: Sequence[CatalogRecord], log: EventLog) -> Sequence[CatalogRecord]:
    """The records, for use with this log. A catalogue that names no publisher is that of the log's only one.

    One that shares no publisher with the log is an error, since none of its takedowns would hold.
    """
    if not records:
        return records
    listed = {record.publisher_id for record in records}
    played = {publisher for batch in log.batches() for publisher in set(batch.publisher)}
    if listed & played or not played:
        return records
    if listed == {DEFAULT_PUBLISHER} and len(played) == 1:
        (publisher,) = played
        return [msgspec.structs.replace(record, publisher_id=publisher) for record in records]
    raise CowatchError(
        f"no catalogue record has a publisher of the events: the records have {_some(listed)}, and the "
        f"events {_some(played)}. Give both a publisher_id with the same names"
    )


def _read(
    source: Source, layout: Layout, delimiter: str | None, publisher: str | None
) -> list[CatalogRecord]:
    report = ReadReport()
    records: list[CatalogRecord] = []
    for chunk in read_table(source, layout, delimiter=delimiter, report=report, strict=True, others=True):
        records += _records(chunk, layout, publisher, report)
    name = name_of(source)
    report.check(name, len(records), "catalogue records")
    if report.headerless and not (layout.header or layout.named):
        advice = "--columns overrides that" if layout.has_option else "Add one if that is wrong"
        report.note(f"{name} has no header that we know, and is read as video_id,title. {advice}")
    if garbled := [record for record in records if "\ufffd" in record.title + record.description]:
        report.note(
            f"{name} is not all UTF-8: {len(garbled)} records, the first that of video "
            f"{garbled[0].video_id!r}, have lost letters. Convert it, as with iconv -f latin1 -t utf8"
        )
    report.warn()
    return records


def _some(publishers: set[str]) -> str:
    return printable(", ".join(map(repr, sorted(publishers))))


def _records(
    chunk: TableChunk, layout: Layout, publisher: str | None, report: ReadReport
) -> Iterator[CatalogRecord]:
    cells = {name: column for name in chunk.sources if (column := chunk.get(name)) is not None}
    if any(tags := _tags(chunk)):
        cells["tags"] = tags
    for name, column in chunk.others.items():
        if (meant := field_meant(name)) and meant not in layout.named:
            cells[name] = column  # for `to_record` to refuse
    if "duration" in cells:
        cells["duration"] = _without_thousands(cells["duration"])
    for row, values in enumerate(zip(*cells.values(), strict=True)):
        fields = dict(zip(cells, values, strict=True))
        if publisher and fields.get("publisher_id") in NO_ID:
            fields["publisher_id"] = publisher
        if fields.get("video_id") in NO_ID:
            report.reject("no video_id", chunk.describe(row))
            continue
        try:
            record = to_record(fields)
        except CowatchError as error:
            raise CowatchError(f"{chunk.where(row)}: {error}") from None
        if row == len(chunk) - 1 and record.video_id in ("Total", "TOTAL") and fields.get("title") == "":
            report.reject("a row of totals", chunk.describe(row))
            continue
        if record.duration is None and not is_blank(fields.get("duration")):
            report.note("some durations are not seconds, H:MM:SS or ISO 8601, and count as unknown")
        yield record


def _without_thousands(column: Column) -> Column:
    """2.400 and 2,400 are told apart by the decimal mark of the other cells."""
    commas = any(isinstance(cell, str) and re.fullmatch(r"[\d.]+,\d\d?", cell) for cell in column)
    mark = "." if commas else ","
    grouped = re.compile(rf"[1-9]\d?\d?[{mark}]\d{{3}}")
    return [
        cell.replace(mark, "") if isinstance(cell, str) and grouped.fullmatch(cell) else cell
        for cell in column
    ]


def _tags(chunk: TableChunk) -> list[list[Any]]:
    """The items of all columns of tags, and the names of the flags that are set."""
    tags: list[list[Any]] = [[] for _ in range(len(chunk))]
    for column in chunk.columns("tags").values():
        for items, cell in zip(tags, column, strict=True):
            items += to_list(cell)
    flags = {
        name: column
        for name, column in chunk.others.items()
        if all(cell in ("0", "1", 0, 1) for cell in column)
    }
    for name, column in flags.items() if len(flags) >= MIN_FLAGS else ():
        for items, cell in zip(tags, column, strict=True):
            if cell in ("1", 1):
                items.append(name)
    return tags
