"""The first lines of delimited text: which delimiter they have, and whether and where they have a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.errors import CowatchError
from stream_app.events.layout import Layout, plain
from stream_app.events.report import printable
from stream_app.events.times import is_ambiguous, to_times

DELIMITERS = ("\t", "::", ",", ";", "|", " ")  # where several fit, the first is likeliest to be meant
SPELLED = {"\\t": "\t", "tab": "\t", "space": " "}
REMARK = re.compile(r"[#%](\s|$)|```")
EARLIEST = 1e8  # epoch seconds, in 1973: a smaller number may be a column's name, such as a year

MAX_TITLE_LINES = 5

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)  # a first line that tells Excel the delimiter
_STAND_IN = "\x1f"  # for a delimiter of several characters, which `csv` does not take


class Head(NamedTuple):
    delimiter: str
    names: list[str]  # of the columns
    skip: int  # lines before the data
    header: list[str]  # empty if there is none
    titles: Sequence[int] = ()  # the places of lines that were skipped as titles, though no header follows


def read_head(
    name: str, lines: list[str], layout: Layout, delimiter: str | None, header: bool | None
) -> Head:
    """`header` is None to tell from the names in it whether there is one."""
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        delimiter, lines = delimiter or declared[1], ["", *lines[1:]]
    candidates = [SPELLED.get(delimiter.lower(), delimiter)] if delimiter else DELIMITERS
    samples = {one: [_cells(line, one) for line in lines] for one in candidates}
    delimiter = max(samples, key=lambda one: _fit(samples[one], layout, one))
    rows = samples[delimiter]
    filled = [at for at, row in enumerate(rows) if any(row) and not REMARK.match(lines[at])]
    known = [at for at, row in enumerate(rows) if layout.recognises(row) == len(layout.required)]
    if delimiter == " ":  # the mark of a remark would be taken for a column
        known = [at for at in known if at in filled]
    if not filled and not known:
        return Head(delimiter, [], len(lines), [])
    width = _usual_width([rows[at] for at in filled])
    least = min(width, max(2, len(layout.required)))
    first = next((at for at in filled if sum(map(bool, rows[at])) >= least), filled[0] if filled else 0)
    by_place = layout.header or (() if layout.named else layout.order[: max(width, len(layout.required))])
    # Where there may be no header, a later row that happens to hold a name or two is data.
    if by_place and len(rows[first]) >= width:
        enough = len(layout.fields if layout.header else layout.required) + 1
        known = [
            at
            for at in known
            if at <= first or layout.familiar(rows[at]) >= enough or _follows_titles(rows, at, layout)
        ]
    if header is not False and known:
        first = max(known, key=lambda at: (layout.familiar(rows[at]), len(rows[at]) >= width, -at))
        names = list(layout.header or rows[first])
        return Head(delimiter, _padded(names, len(rows[first])), first + 1, rows[first])
    if not by_place or (header is None and not layout.header and layout.familiar(rows[first])):
        widest = next(at for at in filled if len(rows[at]) >= width)
        if header is None and layout.has_option and not layout.named and _is_data(rows[widest], layout):
            raise CowatchError(
                f"{name} has no header: pass --columns with a name for each of its {width} columns, in "
                f"order. Among them must be {', '.join(layout.required)}. "
                f"Line {widest + 1} is: {printable(lines[widest].strip())}"
            )
        first = max(filled, key=lambda at: (layout.recognises(rows[at]), len(rows[at]) >= width, -at))
        return Head(delimiter, rows[first], first + 1, rows[first])
    if layout.header and width < len(layout.required):
        raise CowatchError(
            f"{name} has {width} column(s), but --columns names {len(layout.header)}: pass --delimiter"
        )
    names = _padded(list(by_place), width)
    if header:
        return Head(delimiter, names, first + 1, rows[first])
    titles = filled[: _count_titles([rows[at] for at in filled], width, least)]
    return Head(delimiter, names, filled[len(titles)] if filled else 0, [], titles)


def csv_reader(lines: Iterator[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    if len(delimiter) > 1:
        rows = csv_reader((line.replace(delimiter, _STAND_IN) for line in lines), _STAND_IN, strict)
        return ([cell.replace(_STAND_IN, delimiter) for cell in row] for row in rows)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv_reader(iter([line]), delimiter, strict=False), [])]


def _follows_titles(rows: list[list[str]], at: int, layout: Layout) -> bool:
    """Whether a row that names the one required field is a header below titles, and no id such as `user`."""
    above = [row for row in rows[:at] if any(row)]
    if len(layout.required) > 1 or len(above) > MAX_TITLE_LINES:
        return False
    has_own_name = plain(layout.required[0]) in map(plain, rows[at])
    return has_own_name or not any(rows[at - 1]) or all(" " in row[0] for row in above)


def _count_titles(rows: list[list[str]], width: int, least: int) -> int:
    """How many rows stand above the data of a file with no header. A row of data has `least` cells."""
    if width == 1:  # ids with no spaces, below words
        count = next((at for at, row in enumerate(rows) if " " not in "".join(row) and len(row) == 1), 0)
        return count if count <= MAX_TITLE_LINES and not any(" " in row[0] for row in rows[count:]) else 0
    # A spreadsheet pads a title with blank cells. One word so padded is data if later rows are like it.
    start = next((at for at, row in enumerate(rows) if sum(map(bool, row)) >= least), 0)
    may_be_data = any(len(row) >= width and not any(row[1:]) for row in rows[start:])
    return next(
        (
            at
            for at, row in enumerate(rows[:start])
            if len(row) >= width and (any(row[1:]) or (may_be_data and " " not in row[0]))
        ),
        start,
    )


def _is_data(row: list[str], layout: Layout) -> bool:
    """Whether a row cannot be a header, since it holds a time, and at most one word that names a field."""
    has_time = np.any(to_times(row) > EARLIEST) or any(map(is_ambiguous, row))
    return bool(has_time) and layout.familiar(row) < 2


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
