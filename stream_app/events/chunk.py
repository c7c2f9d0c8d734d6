"""Rows on their way in, before any cell is interpreted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from msgspec import UNSET

from stream_app.events.layout import Sources
from stream_app.events.values import Column
from walker_ext.text.columns import fill_in


@dataclass(frozen=True, slots=True)
class Rows:
    """Some thousands of rows of a table, by column. A column that none of them has may be missing."""

    cells: Mapping[str, Column]
    lines: Sequence[int]  # where each row starts, from 1
    malformed: Sequence[tuple[int, str, str]] = ()  # what gave no row: its line, the reason, its text
    documents: Sequence[bytes] = ()  # of JSON: each row as it was written


@dataclass(frozen=True, slots=True)
class TableChunk:
    """Rows, and which of their columns hold which field."""

    cells: Mapping[str, Column]
    lines: Sequence[int]
    sources: Sources
    origin: str = ""  # "events.csv, line"
    others: Mapping[str, Column] = field(default_factory=dict)  # the unused columns, if they were asked for
    documents: Sequence[bytes] = ()  # of JSON files: each row as it was written

    def __len__(self) -> int:
        return len(self.lines)

    def columns(self, name: str) -> dict[str, Column]:
        """All columns of a field, by their own names, in the order in which they count."""
        return {source: self.cells[source] for source in self.sources.get(name, ()) if source in self.cells}

    def get(self, name: str) -> Column | None:
        """A field: in each row, the first of its columns that has a value."""
        columns = self.columns(name).values()
        return reduce(_fill_in, columns) if columns else None

    def where(self, row: int) -> str:
        return f"{self.origin} {self.lines[row]}"

    def describe(self, row: int) -> str:
        """A row's place and cells, for a message."""
        cells = (
            f"{name}={column[row]!r:.80}" for name, column in self.cells.items() if column[row] is not UNSET
        )
        return f"{self.where(row)}: {', '.join(cells)}"


def _fill_in(column: Column, fallback: Column) -> Column:
    return fill_in(column, fallback, UNSET)
