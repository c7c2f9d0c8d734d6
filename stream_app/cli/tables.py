"""Plain tables on standard output."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_app.events import printable

UNFOLDED = 1000  # columns, so that a line in a pipe or a file is never broken


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: Sequence[int] = (0,)
) -> None:
    """Columns are aligned right, but for those in `left`. Cells are text, never markup or escape codes."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else UNFOLDED).print(table)
