"""The one reader of tables, under events, ratings, catalogues and edge lists."""

import codecs
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.chunk import TableChunk
from stream_app.events.documents import dig, opened, split_path
from stream_app.events.files.delimited import DelimitedTable
from stream_app.events.files.paths import File, find_files
from stream_app.events.files.structured import FrameTable, JsonTable, ParquetTable
from stream_app.events.layout import EACH, Layout, Sources, as_listed, unused_columns
from stream_app.events.report import ReadReport, printable
from stream_app.events.values import Column

# A file, a folder, a glob, "-" for standard input, or a pandas DataFrame.
Source = str | Path | Any
Table = DelimitedTable | JsonTable | ParquetTable | FrameTable

OPENING = 4096  # bytes that tell a file's format


def read_table(
    source: Source,
    layout: Layout,
    *,
    columns: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    report: ReadReport | None = None,
    strict: bool = False,
    others: bool = False,
) -> Iterator[TableChunk]:
    """The rows of `source` in its own order, a few thousand at a time.

    `header` says whether delimited text has one; None tells by its names. A malformed row is counted in
    `report`; without one, or if `strict`, it is an error. With `others`, chunks also carry the columns that
    hold no field, for which JSON is read twice.
    """
    layout, strict = layout.with_columns(columns), strict or report is None
    read = partial(_chunks, layout=layout, report=report or ReadReport(), strict=strict, others=others)
    with pinned(source) as found:
        if not isinstance(found, Files):
            yield from read(FrameTable(found), "the data frame", {})
            return
        for file in found:
            table = _open_table(file, layout, delimiter, header, every_key=others)
            yield from read(table, file.name, file.partitions)


class Files(list[File]):
    """A source whose files have been found."""


@contextmanager
def pinned(source: Source) -> Iterator[Source]:
    """A source that gives the same rows each time it is read, even if it was a pipe."""
    if isinstance(source, (str, os.PathLike)):
        with find_files(os.fspath(source)) as files:
            yield Files(files)
    else:
        yield source


def name_of(source: Source) -> str:
    if not isinstance(source, (str, os.PathLike)):
        return "the data frame"
    return "standard input" if str(source) == "-" else str(source)


def _open_table(
    file: File, layout: Layout, delimiter: str | None, header: bool | None, *, every_key: bool
) -> Table:
    with file.open() as binary:
        start = binary.read(OPENING).removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"PAR1\x15"):
        return ParquetTable(file)
    if re.match(rb'\{\s*["}]|\[\s*(\{|\]\s*$)', start):
        return JsonTable(file, array=start.startswith(b"["), every_key=every_key)
    if re.search(r"\.(jsonl|ndjson)\b", file.path.name.lower()) and re.search(rb"[\r\n]\{", start):
        return JsonTable(file, array=False, every_key=every_key)  # whose first line is bad
    if re.search(r"\.json\b", file.path.name.lower()) and re.search(rb"[\r\n]\s*[\[{]", start):
        first = printable(start.splitlines()[0].decode(errors="replace"))
        raise CowatchError(f"{file.name} is not a list of JSON objects: it begins with '{first}'")
    return DelimitedTable(file, layout, delimiter, header)


def _chunks(
    table: Table,
    name: str,
    partitions: Mapping[str, str],
    *,
    layout: Layout,
    report: ReadReport,
    strict: bool,
    others: bool,
) -> Iterator[TableChunk]:
    if not table.names:
        return
    if layout.header and not isinstance(table, DelimitedTable):
        raise CowatchError(f"{name} names its own columns: give --columns as FIELD=COLUMN pairs")
    fixed = layout.constants(partitions, table.names)
    sources = layout.find(name, [*table.names, *fixed], complete=table.complete)
    listed = _one_list(name, sources)
    # JSON is read by whole paths, as far as that list. In other tables, a path leads to a column and into it.
    heads = {
        path: listed if listed and path.startswith(f"{listed}.{EACH}") else path
        for columns in sources.values()
        for path in columns
    }
    paths = {
        head: split_path(head, [*table.names, *fixed]) if table.complete else (head, [])
        for head in heads.values()
    }
    used = dict.fromkeys(root for root, _ in paths.values() if root not in fixed)
    unused = unused_columns(table.names, sources)
    _describe(report, table, sources, unused, [*table.names, *fixed])
    origin = f"{name}, {table.unit}"
    if others and isinstance(table, JsonTable):  # whole, with all that is below them
        unused = [key for key in table.names if key in table.keys and key not in used]
    for rows in table.read([*used, *unused] if others else list(used)):
        for line, reason, text in rows.malformed:
            if strict:
                raise CowatchError(f"{origin} {line}: {reason}: {printable(text)}")
            report.reject(reason, f"{origin} {line}: {text}")
        if rows.lines:
            roots = {**rows.cells, **{key: [value] * len(rows.lines) for key, value in fixed.items()}}
            cells = {path: dig(roots[root], steps) for path, (root, steps) in paths.items() if root in roots}
            rest = {column: roots[column] for column in unused if column in roots}
            chunk = TableChunk(cells, rows.lines, sources, origin, rest, rows.documents)
            yield _by_item(chunk, listed, heads) if listed in cells else chunk


def _one_list(name: str, sources: Sources) -> str:
    """The path of the list whose every item the sources ask for, or ""."""
    paths = [f"{path}.".split(f".{EACH}.") for columns in sources.values() for path in columns]
    lists = {parts[0] for parts in paths if len(parts) > 1}
    if len(lists) > 1 or any(len(parts) > 2 for parts in paths):
        raise CowatchError(f"{name}: `{EACH}` can step into only one list, and once in a path")
    return next(iter(lists), "")


def _by_item(chunk: TableChunk, listed: str, heads: Mapping[str, str]) -> TableChunk:
    """A row for each item of that list. A row with no items stays, to be counted as unusable."""
    lists = [
        cell if isinstance(cell, (list, tuple)) and cell else [UNSET]
        for cell in map(opened, chunk.cells[listed])
    ]
    items = list(chain.from_iterable(lists))
    rows = [row for row, each in enumerate(lists) for _ in each]

    def repeated(column: Column) -> Column:
        return [column[row] for row in rows]

    cells = {
        path: repeated(chunk.cells[head])
        if head == path
        else dig(items, path.removeprefix(head).split(".")[2:])
        for path, head in heads.items()
        if head in chunk.cells
    }
    others = {name: repeated(column) for name, column in chunk.others.items()}
    documents = chunk.documents and repeated(chunk.documents)
    return replace(chunk, cells=cells, lines=repeated(chunk.lines), others=others, documents=documents)


def _describe(
    report: ReadReport,
    table: Table,
    sources: Mapping[str, Sequence[str]],
    unused: list[str],
    names: list[str],
) -> None:
    report.formats = list(dict.fromkeys([*report.formats, table.format]))
    for note in table.notes if isinstance(table, DelimitedTable) else ():
        report.note(note)
    report.unused = list(dict.fromkeys([*report.unused, *unused]))
    for field, columns in sources.items():
        if seen := [
            column for column in columns if table.complete or {column, as_listed(column)} & set(names)
        ]:
            report.columns[field] = tuple(dict.fromkeys([*report.columns.get(field, ()), *seen]))
