"""Catalogue files, as records."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from stream_app.errors import CowatchError
from stream_app.events.catalog.feeds import read_feed
from stream_app.events.catalog.fields import read_fields
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.catalog.tables import CATALOG, Row, read_rows
from stream_app.events.catalog.updates import CatalogUpdate, merge_updates, to_records
from stream_app.events.files.paths import File
from stream_app.events.files.table import OPENING, Files, Source, name_of, pinned
from stream_app.events.layout import Layout
from stream_app.events.report import ReadReport, printable

# A whole number, as a data frame with a missing value or a spreadsheet writes it.
FLOAT_ID = re.compile(r"\d+[.,]0+|\d[.,]\d+[eE]\+\d\d")


def read_catalog(
    source: Source, *, columns: str | None = None, delimiter: str | None = None, publisher: str | None = None
) -> list[CatalogRecord]:
    """The records of a file, one for each video, in its order. `publisher` is for those that name none.

    A row with no id is skipped and logged. One that is malformed, or whose rules cannot be read, is an
    error: without its record, the video would be available to all.
    """
    layout, report = CATALOG.with_columns(columns), ReadReport()
    records = read_records(source, layout, report, delimiter=delimiter, publisher=publisher)
    check_float_ids(source, records, layout, report)
    report.warn()
    return records


def catalog_of(
    source: Source | Sequence[CatalogRecord | Mapping[str, Any]] | None,
) -> Sequence[CatalogRecord]:
    """The records of a catalogue that is given beside a history, to which any `--columns` belongs."""
    if source is None or isinstance(source, list | tuple):
        return merge_updates(map(CatalogUpdate.of, to_records(source or ())))
    report = ReadReport()
    records = read_records(source, replace(CATALOG, has_option=False), report)
    report.warn()
    return records


def read_records(
    source: Source,
    layout: Layout,
    report: ReadReport,
    *,
    delimiter: str | None = None,
    publisher: str | None = None,
) -> list[CatalogRecord]:
    """`read_catalog`, with what there is to say of the file left in `report`."""
    rows: list[CatalogRecord] = []
    with pinned(source) as found:
        for place, cells in _rows(found, layout, delimiter, report):
            if publisher and not cells.get("publisher_id"):
                cells["publisher_id"] = publisher
            if not cells.get("video_id") and cells.get("video_id") != 0:
                report.reject("no video_id", f"{place}: {', '.join(repr(c) for c in cells.values() if c)}")
                continue
            try:
                reading = read_fields(cells)
                rows.append(reading.checked())
            except CowatchError as error:
                raise CowatchError(f"{place}: {error}") from None
            for loss in reading.losses:
                report.note(f"in some records, {loss}")
    if rows and rows[-1].video_id in ("Total", "TOTAL") and not rows[-1].title:
        report.reject("a row of totals", f"{place}: {rows.pop().video_id}")
    name = name_of(source)
    report.check(name, len(rows), "catalogue records")
    if report.headerless and not (layout.header or layout.named):
        _check_headerless(name, rows, layout, report)
    if garbled := [record for record in rows if "\ufffd" in record.title + record.description]:
        report.note(
            f"{name} is not all UTF-8: {len(garbled)} records, the first that of video "
            f"{garbled[0].video_id!r}, have lost letters. Convert it, as with iconv -f latin1 -t utf8"
        )
    return merge_updates(map(CatalogUpdate.of, rows))


def check_float_ids(
    source: Source, records: Sequence[CatalogRecord], layout: Layout, report: ReadReport
) -> None:
    """For a catalogue that comes with no log, which would tell for certain."""
    if "video_id" not in layout.named and all(FLOAT_ID.fullmatch(record.video_id) for record in records):
        raise CowatchError(
            f"the ids of {name_of(source)} look like floats, as {records[0].video_id!r} does, and would "
            "match no video. Export them as whole numbers or text; or if the events have them so too, "
            f"pass --columns video_id={printable(report.columns.get('video_id', ['NAME'])[0])}"
        )


def _rows(source: Source, layout: Layout, delimiter: str | None, report: ReadReport) -> Iterator[Row]:
    if not isinstance(source, Files):
        yield from read_rows(source, layout, delimiter, report)
        return
    for first_line, files in groupby(source, _first_line):
        if not first_line.startswith("<"):
            yield from read_rows(Files(files), layout, delimiter, report, first_line)
            continue
        if layout.header or layout.named:
            raise CowatchError("a feed has no columns: leave out --columns")
        report.formats = list(dict.fromkeys([*report.formats, "an RSS or Atom feed"]))
        for file in files:
            yield from ((f"{file.name}, item {n}", cells) for n, cells in enumerate(read_feed(file), 1))


def _first_line(file: File) -> str:
    with file.open() as binary:
        start = binary.read(OPENING).removeprefix(codecs.BOM_UTF8).lstrip()
    return next(iter(start.decode(errors="replace").splitlines()), "")


def _check_headerless(name: str, rows: list[CatalogRecord], layout: Layout, report: ReadReport) -> None:
    first, *rest = (record.video_id for record in rows)
    if rest and not any(map(str.isdigit, first)) and all(video[-1].isdigit() for video in rest):
        advice = (
            f"Pass --columns video_id={printable(first)}" if layout.has_option else "Rename it to video_id"
        )
        raise CowatchError(
            f"{name} has no column for video_id: '{printable(first)}' looks like a header. {advice}"
        )
    advice = "--columns overrides that" if layout.has_option else "Add one if that is wrong"
    report.note(f"{name} has no header that we know, and is read as video_id,title. {advice}")
