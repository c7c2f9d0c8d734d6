"""The rows of a catalogue table, as the fields of records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.catalog.attributes import flattened
from stream_app.events.catalog.columns import as_lists, in_one_order, listed, opened, typed, without_thousands
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.catalog.spelling import is_about_visibility, is_shown_by, is_status
from stream_app.events.chunk import TableChunk
from stream_app.events.files.table import Source, read_table
from stream_app.events.layout import Layout, Names, plain
from stream_app.events.report import ReadReport, printable
from stream_app.events.schema import PUBLISHER, VIDEO
from stream_app.events.values import Column, is_blank, to_flag

MIN_FLAGS = 5  # so many columns of 0 and 1 are tags, as the genres of MovieLens 100K are

CATALOG = Layout(
    {
        "video_id": Names(VIDEO.usual, weaker="id " + VIDEO.weaker),
        "publisher_id": PUBLISHER,
        "title": Names("video_title movie_title", weaker="name", also="headline episode_title"),
        "description": Names(also="synopsis summary overview plot desc abstract"),
        "tags": Names(
            also="tag genres genre categories category keywords topics topic themes theme labels subject "
            "show channel software job difficulty level",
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
        "series": Names(also="series_title series_name show_title show_name show series_id"),
        "season": Names(also="season_number season_no"),
        "episode": Names(also="episode_number episode_no"),
        "published_at": Names(
            also="publish_date published_date date_published publication_date pub_date released_at "
            "release_date air_date uploaded_at upload_date"
        ),
        "attributes": Names(),
    },
    required=("video_id",),
    order=("video_id", "title"),
)

_TYPED_FORMATS = {"JSON Lines", "a JSON array", "Parquet", "a data frame"}
_RECBOLE_COLUMN = re.compile(r"(\w+):(token|token_seq|float|float_seq)")

Row = tuple[str, dict[str, Any]]  # its place, for messages, and its fields


def read_rows(
    source: Source, layout: Layout, delimiter: str | None, report: ReadReport, first_line: str = ""
) -> Iterator[Row]:
    """`first_line` is that of a file, in which RecBole gives each column a type."""
    recbole = [_RECBOLE_COLUMN.fullmatch(name) for name in first_line.split("\t")]
    types = {found[1]: found[2] for found in recbole if found} if all(recbole) else {}
    if types and not layout.header:
        layout = replace(layout, header=tuple(types))
    chunks = list(
        read_table(
            source,
            layout,
            delimiter=delimiter,
            header=True if types else None,
            report=report,
            strict=True,
            others=True,
        )
    )
    fields = _joined(
        [{name: column for name in each.sources if (column := each.get(name))} for each in chunks], chunks
    )
    others = _joined([dict(each.others) for each in chunks], chunks)
    tag_columns = _joined([each.columns("tags") for each in chunks], chunks)
    for name in [name for name, kind in types.items() if kind == "token_seq"]:
        if name in tag_columns or name == "class":  # the genres, in RecBole's MovieLens
            tag_columns[name] = [cell.split() for cell in tag_columns.get(name) or others.pop(name)]
    if "duration" in fields:
        fields["duration"] = without_thousands(fields["duration"])
    for name in fields.keys() & {"available_from", "available_until", "published_at"}:
        fields[name] = in_one_order(fields[name])
    if "attributes" in fields:
        fields["attributes"] = list(map(opened, fields["attributes"]))
    places = [each.where(row) for each in chunks for row in range(len(each))]
    fields["tags"] = _tags(
        len(places), tag_columns, others, () if "tags" in layout.named else fields.get("series", ())
    )
    for row in [row for row, video in enumerate(fields.get("video_id", ())) if video == ""]:
        for column in others.values():  # of a row of units or remarks, which must not decide a column's type
            column[row] = None
    own = _attributes(others, tag_columns, layout, report)
    visibility = _Visibility(layout, report)
    for row, place in enumerate(places):
        cells = {name: column[row] for name, column in fields.items()}
        extra = {name: column[row] for name, column in own.items() if column[row] is not UNSET}
        cells |= {
            name: None for name in layout.named if cells.get(name, UNSET) is UNSET
        }  # no misspelling, then
        visibility.apply(place, cells, extra)
        clashing = {name: extra.pop(name) for name in extra.keys() & CatalogRecord.__struct_fields__}
        if clashing and not isinstance(cells.get("attributes"), dict):
            cells["attributes"] = clashing
        yield place, extra | cells


def _joined(parts: list[dict[str, Column]], chunks: list[TableChunk]) -> dict[str, Any]:
    """Whole columns, from those of each chunk."""
    return {
        name: list(
            chain.from_iterable(
                part.get(name) or [UNSET] * len(chunk) for part, chunk in zip(parts, chunks, strict=True)
            )
        )
        for name in dict.fromkeys(chain.from_iterable(parts))
    }


def _tags(rows: int, columns: dict[str, Column], others: dict[str, Column], series: Column) -> Column:
    """The series, the items of all columns of tags, and the names of the flags that are set."""
    tags: list[list[Any]] = [[name] for name in series] or [[] for _ in range(rows)]
    for column in columns.values():
        for items, cell in zip(tags, column, strict=True):
            items += listed(cell)
    flags = {
        name: column
        for name, column in others.items()
        if all(cell in ("0", "1", 0, 1) for cell in column) and not is_about_visibility(name)
    }
    for name, column in flags.items() if len(flags) >= MIN_FLAGS else ():
        for items, cell in zip(tags, column, strict=True):
            if cell in ("1", 1):
                items.append(name)
    return [items or UNSET for items in tags]


def _attributes(
    others: dict[str, Column], tag_columns: dict[str, Column], layout: Layout, report: ReadReport
) -> dict[str, Column]:
    """A column such as `channel` gives tags, and is an attribute too."""
    if report.headerless and not layout.header:
        return {}
    is_text = not _TYPED_FORMATS & set(report.formats)
    own = {
        name: typed(name, column) if is_text else list(map(opened, column)) for name, column in others.items()
    }
    named = {name: as_lists(column) for name, column in tag_columns.items() if plain(name) != "tags"}
    return own | {
        name: typed(name, column) if is_text and _is_text(column) else column
        for name, column in named.items()
    }


def _is_text(column: Sequence[Any]) -> bool:
    return all(cell is None or isinstance(cell, str) for cell in column)


class _Visibility:
    """Columns such as `hidden` and `status` stay attributes, so that they never lift a takedown."""

    def __init__(self, layout: Layout, report: ReadReport) -> None:
        self._report, self._has_option = report, layout.has_option
        self._chosen = layout.named.get("available")

    def apply(self, place: str, cells: dict[str, Any], own: dict[str, Any]) -> None:
        if self._chosen and is_about_visibility(name := self._chosen[0]):
            given = cells["available"]
            status = to_flag(given) if is_shown_by(name, given) is None else given
            if status is not None:
                own[name], cells["available"] = status, None
        if self._chosen is not None:
            return
        for name, cell in flattened(own):
            if not is_about_visibility(name) or is_blank(cell):
                continue
            if not is_status(name, cell):
                cells["published_at"] = cell if is_blank(cells.get("published_at")) else cells["published_at"]
                self._use("published_at", name)
            elif is_shown_by(name, cell) is not None:
                self._use("available", name)
            elif "available" not in cells:
                raise CowatchError(f"{place}: {self._doubt(name, cell)}")

    def _use(self, field: str, name: str) -> None:
        if name not in (used := self._report.columns.get(field, ())):
            self._report.columns[field] = (*used, name)

    def _doubt(self, name: str, cell: Any) -> str:
        waiver = "pass --columns available=" if self._has_option else "rename the column"
        return (
            f"cannot tell whether {printable(name)} {printable(repr(cell)):.40} means that the video may be "
            f"shown. Add a column available, of true and false; or if it may be shown, {waiver}"
        )
