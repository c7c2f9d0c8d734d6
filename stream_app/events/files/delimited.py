"""Delimited text: CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO

from stream_app.errors import CowatchError
from stream_app.events.chunk import Rows
from stream_app.events.files.paths import File
from stream_app.events.layout import Layout
from stream_app.events.report import NO_HEADER
from stream_app.events.values import Column

DELIMITERS = ("\t", "::", ",", ";", "|", " ")  # where several fit, the first is likeliest to be meant
SPELLED = {"\\t": "\t", "tab": "\t", "space": " "}
SAMPLE_LINES = 50  # the header is among these
BLOCK = 1 << 17  # characters; a block's cells stay in the processor's cache
MAX_ROW = 1 << 22  # characters
MAX_OPEN_QUOTES = 100  # each makes us read up to MAX_ROW twice

_STAND_IN = "\x1f"  # for a delimiter of several characters, which `csv` does not take
_REMARK = re.compile(r"[#%](\s|$)|```")


class DelimitedTable:
    unit = "line"
    complete = True

    def __init__(self, file: File, layout: Layout, delimiter: str | None, header: bool | None) -> None:
        """`header` is None to tell from the names in it whether there is one."""
        if delimiter and re.search(r'["\r\n\0]', delimiter):
            raise CowatchError("--delimiter cannot hold a quote or a line end")
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
        self._file = file
        self._open_quotes = 0
        with self._file.open_text() as text:
            lines = list(islice(iter(lambda: self._line(text), ""), SAMPLE_LINES))
        if lines and "\0" in lines[0]:
            raise CowatchError(f"{file.name} is not text in UTF-8. If it is UTF-16, save it as UTF-8")
        candidates = [SPELLED.get(delimiter.lower(), delimiter)] if delimiter else DELIMITERS
        samples = {one: [_cells(line, one) for line in lines] for one in candidates}
        self._delimiter = max(samples, key=lambda one: _fit(samples[one], layout, one))
        self.names, self._skip, self._header = self._find_header(
            lines, samples[self._delimiter], layout, header
        )
        self.format = f"text separated by {self._delimiter!r}, " + (
            f"with its header on line {self._skip}" if self._header else NO_HEADER
        )

    def read(self, names: Collection[str]) -> Iterator[Rows]:
        places = {name: self.names.index(name) for name in names}
        with self._file.open_text() as text:
            for _ in range(self._skip):
                self._line(text)
            line = self._skip + 1
            while block := text.read(BLOCK) + self._line(text):
                block = block.removesuffix("\n") + "\n"
                if rows := self._split(block, line, places):
                    line += len(rows.lines)
                else:
                    lines = io.StringIO(block).readlines()
                    rows = self._parse(lines, text, line, places)
                    line += len(lines)
                yield rows

    def _find_header(
        self, lines: list[str], rows: list[list[str]], layout: Layout, header: bool | None
    ) -> tuple[list[str], int, list[str]]:
        """The names of the columns, the number of lines before the data, and the header if there is one."""
        filled = [at for at, row in enumerate(rows) if any(row) and not _REMARK.match(lines[at])]
        known = [at for at, row in enumerate(rows) if layout.recognises(row) == len(layout.required)]
        if self._delimiter == " ":  # the mark of a remark would be taken for a column
            known = [at for at in known if at in filled]
        if not filled and not known:
            return [], len(lines), []
        width = _usual_width([rows[at] for at in filled])
        least = min(width, max(2, len(layout.required)))
        first = next((at for at in filled if sum(map(bool, rows[at])) >= least), filled[0] if filled else 0)
        by_place = layout.header or (() if layout.named else layout.order[: max(width, len(layout.required))])
        # Where there may be no header, a later row that happens to hold a name or two is data.
        if by_place and len(rows[first]) >= width:
            enough = len(layout.fields if layout.header else layout.required) + 1
            known = [at for at in known if at <= first or layout.familiar(rows[at]) >= enough]
        if header is not False and known:
            first = max(known, key=lambda at: (layout.familiar(rows[at]), len(rows[at]) >= width, -at))
            names = list(layout.header or rows[first])
            return _padded(names, len(rows[first])), first + 1, rows[first]
        if not by_place or (header is None and not layout.header and layout.familiar(rows[first])):
            first = max(filled, key=lambda at: (layout.recognises(rows[at]), len(rows[at]) >= width, -at))
            return rows[first], first + 1, rows[first]
        if layout.header and width < len(layout.required):
            raise CowatchError(
                f"{self._file.name} has {width} column(s), but --columns names {len(layout.header)}: "
                "pass --delimiter"
            )
        return _padded(list(by_place), width), first + bool(header), rows[first] if header else []

    def _split(self, block: str, line: int, places: dict[str, int]) -> Rows | None:
        """The rows of a block that has no quotes and nothing odd, at three times the speed of `csv`."""
        delimiter, width = self._delimiter, len(self.names)
        odd = ['"', f"\n{delimiter * (width - 1)}\n", *[f"\n{name}{delimiter}" for name in self._header[:1]]]
        if delimiter == " ":
            odd += ["  ", "\t", "\n ", "\n#", "\n%"]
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

    def _parse(self, lines: list[str], text: IO[str], line: int, places: dict[str, int]) -> Rows:
        rows, numbers, malformed = [], [], []
        width = len(self.names)
        for at, row in self._records(lines, text):
            if (not row or len(row) == 1 or self._delimiter == " ") and _REMARK.match(lines[at]):
                continue
            if row is None:
                malformed.append((line + at, "a quote is never closed", lines[at].rstrip()))
            elif len(row) > width and "".join(row[width:]).strip():
                malformed.append((line + at, "too many columns", lines[at].rstrip()))
            elif "".join(row).strip() and row != self._header:  # files that were joined repeat their header
                rows.append(row if len(row) >= width else row + [""] * (width - len(row)))
                numbers.append(line + at)
        columns = {name: [row[place].strip(" ") for row in rows] for name, place in places.items()}
        return Rows(columns, numbers, malformed)

    def _records(self, lines: list[str], text: IO[str]) -> Iterator[tuple[int, list[str] | None]]:
        """Each record with the index of its first line. One that runs past the end adds to `lines`."""
        start = end = size = 0

        def feed() -> Iterator[str]:
            nonlocal end, size
            while size < MAX_ROW:
                if end == len(lines):
                    if not (more := self._line(text)):
                        return
                    lines.append(more)
                end, size = end + 1, size + len(lines[end])
                yield lines[end - 1]

        reader = _reader(feed(), self._delimiter)
        while start < len(lines):
            row: list[str] | None
            try:
                row = next(reader)
            except csv.Error:
                # Quotes that are closed, as in `"Heroes" (1977)`, are part of a cell that nobody quoted.
                closed = lines[start].count('"') % 2 == 0
                row = lines[start].rstrip("\n").split(self._delimiter) if closed else None
                self._open_quotes += end > start + 1
                if self._open_quotes > MAX_OPEN_QUOTES:
                    raise CowatchError(f"{self._file.name} has many quotes that are never closed") from None
                end, reader = start + 1, _reader(feed(), self._delimiter)
            yield start, row
            start, size = end, 0

    def _line(self, text: IO[str]) -> str:
        line = text.readline(MAX_ROW)
        if len(line) == MAX_ROW:
            raise CowatchError(f"{self._file.name} has a line of over {MAX_ROW:,} characters")
        return line


def _reader(lines: Iterator[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    if len(delimiter) > 1:
        rows = _reader((line.replace(delimiter, _STAND_IN) for line in lines), _STAND_IN, strict)
        return ([cell.replace(_STAND_IN, delimiter) for cell in row] for row in rows)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader(iter([line]), delimiter, strict=False), [])]


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit(rows: list[list[str]], layout: Layout, delimiter: str) -> tuple[bool, bool, int, int]:
    """How well a delimiter explains the sample: it shows a header, or gives rows of one width."""
    width = _usual_width(rows)
    header = any(len(row) >= max(2, width) and layout.recognises(row) == len(layout.required) for row in rows)
    regular = sum(len(row) == width for row in rows) if width > 1 else 0
    # Spaces also stand inside cells, so they count only where nothing else separates.
    return header and delimiter != " ", regular > 0 and delimiter != " ", regular, width


def _padded(names: list[str], width: int) -> list[str]:
    names += [""] * (width - len(names))
    return [name or f"column {place}" for place, name in enumerate(names, 1)]
