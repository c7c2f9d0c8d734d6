"""Delimited text: CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO

from stream_app.errors import CowatchError
from stream_app.events.chunk import Rows
from stream_app.events.files.header import REMARK, csv_reader, read_head
from stream_app.events.files.paths import File
from stream_app.events.layout import Layout
from stream_app.events.report import NO_HEADER, printable
from stream_app.events.values import Column

SAMPLE_LINES = 50  # the header is among these
BLOCK = 1 << 17  # characters; a block's cells stay in the processor's cache
MAX_ROW = 1 << 22  # characters
MAX_ROW_LINES = 10_000
# After a quote that is never closed, up to a row's limit is read twice. All such quotes may cost MAX_REREAD
# characters, and REREAD_SHARE times those of the file. A short line costs as much as LINE_COST characters.
MAX_REREAD, REREAD_SHARE, LINE_COST = 1 << 25, 4, 64

_DIGIT = re.compile(r"\d")


class DelimitedTable:
    unit = "line"
    complete = True

    def __init__(self, file: File, layout: Layout, delimiter: str | None, header: bool | None) -> None:
        """`header` is None to tell from the names in it whether there is one."""
        if delimiter and re.search(r'["\r\n\0]', delimiter):
            raise CowatchError("--delimiter cannot hold a quote or a line end")
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
        self._file = file
        self._may_reread = MAX_REREAD
        with self._file.open_text() as text:
            lines = list(islice(iter(lambda: self._line(text), ""), SAMPLE_LINES))
        if lines and "\0" in lines[0]:
            raise CowatchError(f"{file.name} is not text in UTF-8. If it is UTF-16, save it as UTF-8")
        self._delimiter, self.names, self._skip, self._header, titles = read_head(
            file.name, lines, layout, delimiter, header
        )
        self.notes = [
            f"{file.name}, line {at + 1} is skipped as a title: {printable(lines[at].strip())}"
            for at in titles
        ]
        self.format = f"text separated by {self._delimiter!r}, " + (
            f"with its header on line {self._skip}" if self._header else NO_HEADER
        )

    def read(self, names: Collection[str]) -> Iterator[Rows]:
        places = {name: self.names.index(name) for name in names}
        with self._file.open_text() as text:
            for _ in range(self._skip):
                self._line(text)
            line, left = self._skip + 1, ""
            while block := left or text.read(BLOCK) + self._line(text):
                block, left = block.removesuffix("\n") + "\n", ""
                if rows := self._split(block, line, places):
                    line += len(rows.lines)
                else:
                    lines = io.StringIO(block).readlines()
                    rows, used = self._parse(lines, text, line, places)
                    line, left = line + used, "".join(lines[used:])
                self._may_reread += REREAD_SHARE * len(block)
                yield rows

    def _split(self, block: str, line: int, places: dict[str, int]) -> Rows | None:
        """The rows of a block that has no quotes and nothing odd, at three times the speed of `csv`."""
        delimiter, width = self._delimiter, len(self.names)
        odd = ['"', f"\n{delimiter * (width - 1)}\n", *[f"\n{name}{delimiter}" for name in self._header[:1]]]
        if delimiter == " ":
            odd += ["  ", "\t", "\n "]
        if delimiter == " " or width == 1:  # a remark then has the shape of a row
            odd += ["\n#", "\n%", "\n```"]
        if any(map(f"\n{block}".__contains__, odd)):
            return None
        count = block.count("\n")
        cells = block.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)[:-1]
        if len(cells) != count * (width + 1) or cells[width :: width + 1].count("\n") != count:
            return None
        columns: dict[str, Column] = {name: cells[place :: width + 1] for name, place in places.items()}
        if " " in block:
            columns = {name: [cell.strip(" ") for cell in column] for name, column in columns.items()}
        return Rows(columns, range(line, line + count))

    def _parse(self, lines: list[str], text: IO[str], line: int, places: dict[str, int]) -> tuple[Rows, int]:
        """The rows that start in `lines`, and how many lines they take. Lines read ahead are appended."""
        rows, numbers, malformed = [], [], []
        width, used = len(self.names), 0
        for at, used, row in self._records(lines, text):  # noqa: B007
            if (not row or len(row) == 1 or self._delimiter == " ") and REMARK.match(lines[at]):
                continue
            if row is None:
                malformed.append((line + at, "a quote is never closed", lines[at].rstrip()))
            elif len(row) > width and "".join(row[width:]).strip():
                malformed.append((line + at, "too many columns", lines[at].rstrip()))
            elif "".join(row).strip() and row != self._header:  # files that were joined repeat their header
                rows.append(row if len(row) >= width else row + [""] * (width - len(row)))
                numbers.append(line + at)
        columns = {name: [row[place].strip(" ") for row in rows] for name, place in places.items()}
        return Rows(columns, numbers, malformed), used

    def _records(self, lines: list[str], text: IO[str]) -> Iterator[tuple[int, int, list[str] | None]]:
        """For each record: where in `lines` it starts and ends, and its cells, or None if it is malformed."""
        start = end = size = 0

        def feed() -> Iterator[str]:
            nonlocal end, size
            while size < MAX_ROW and end - start < MAX_ROW_LINES:
                if end == len(lines):
                    if not (more := self._line(text)):
                        return
                    lines.append(more)
                end, size = end + 1, size + len(lines[end])
                yield lines[end - 1]

        reader, count = csv_reader(feed(), self._delimiter), len(lines)
        while start < count:
            try:
                row: list[str] | None = next(reader)
                is_stray = end > start + 1 and _are_rows(lines[start:end], self._delimiter, len(self.names))
            except csv.Error:
                row, is_stray = None, False
            if row is None or is_stray:
                row = self._unquoted(lines[start], is_stray)
                if end > start + 1:
                    self._reread(max(size, LINE_COST * (end - start)))
                end, reader = start + 1, csv_reader(feed(), self._delimiter)
            yield start, end, row
            start, size = end, 0

    def _unquoted(self, line: str, is_stray: bool) -> list[str] | None:
        """The cells of a line whose quotes are text. None where a cell may have been cut short instead."""
        cells = line.rstrip("\n").split(self._delimiter)
        closed = line.count('"') % 2 == 0  # as in `"Heroes" (1977)`
        plain_tabs = self._delimiter == "\t" and len(cells) == len(
            self.names
        )  # which seldom have quoting at all
        return cells if closed or plain_tabs or is_stray else None

    def _reread(self, characters: int) -> None:
        self._may_reread -= characters
        if self._may_reread < 0:
            raise CowatchError(f"{self._file.name} has many quotes that are never closed")

    def _line(self, text: IO[str]) -> str:
        line = text.readline(MAX_ROW)
        if len(line) == MAX_ROW:
            raise CowatchError(f"{self._file.name} has a line of over {MAX_ROW:,} characters")
        return line


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether lines that quotes join into one record are rather rows of their own, with stray quotes.

    Each then has all its cells, and some column, such as the time, has digits in every one.
    """
    rows = [line.split(delimiter) for line in lines]
    if any(len(row) != width for row in rows):
        return False
    return width > 1 and any(all(map(_DIGIT.search, column)) for column in zip(*rows, strict=True))
