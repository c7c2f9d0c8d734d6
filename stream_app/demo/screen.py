"""What the demo prints: lists that move in a terminal, and a line for each change in a pipe."""

import time
from collections.abc import Iterable, Sequence
from typing import Self

from rich import box
from rich.bar import Bar
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from stream_app.demo.board import Board, Key
from stream_app.events import CatalogRecord
from stream_app.events.report import printable

ROWS = 5  # of each list, so that two fit a small terminal
WIDTH = 96
LINE_ROWS = 3  # of a list on one line


class Screen:
    def __init__(self, board: Board) -> None:
        self.plays = 0
        self._board = board
        self._console = console = Console(markup=False, highlight=False, emoji=False)
        console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
        self.is_live = console.is_interactive
        self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._titles: dict[str, str] = {}
        self._shown: dict[Key, list[str]] = {}
        self._spotlight: str | None = None
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        if self.is_live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def learn_titles(self, records: Iterable[CatalogRecord]) -> None:
        self._titles |= {record.video_id: record.title for record in records}

    def chapter(self, heading: str, text: str) -> None:
        self._console.print()
        self._console.print(Text.assemble((heading, "bold"), " ", text))

    def finding(self, text: str) -> None:
        self._console.print(Text(f"=> {text}", "bold green"))

    def follow(self, keys: Sequence[Key], spotlight: str | None = None) -> None:
        """Show those lists from now on, with one video picked out."""
        self._shown = {key: self._shown.get(key) or self._first(key) for key in keys}
        self._spotlight = spotlight

    def refresh(self) -> None:
        seconds = time.monotonic() - self._started
        if self.is_live:
            status = f" {seconds:.0f} s, {self.plays:,} plays in, {self._board.published:,} lists out"
            self._live.update(Group(*map(self._panel, self._shown), Text(status, "dim")), refresh=True)
            return
        for key, before in self._shown.items():
            if (now := self._first(key)) != before:
                self._shown[key] = now
                change = f"{printable(key[1] or 'trending')} -> {', '.join(map(printable, now))}"
                self._console.print(f"{seconds:6.1f} s {self.plays:9,} plays   {change}", soft_wrap=True)

    def hold(self) -> None:
        """Leave the lists on the screen as they are now."""
        self._live.update("")
        self._console.print(Group(*map(self._panel, self._shown)))
        self._shown = {}

    def _first(self, key: Key) -> list[str]:
        return [neighbor.video_id for neighbor in self._board.neighbors(key)[:LINE_ROWS]]

    def _title(self, video: str) -> str:
        return printable(self._titles.get(video, video))

    def _panel(self, key: Key) -> Panel:
        title = Column(ratio=1, no_wrap=True)
        table = Table.grid(
            "", title, "", Column(width=8), "", Column(min_width=15), padding=(0, 1), expand=True
        )
        neighbors = self._board.neighbors(key)[:ROWS]
        for place, neighbor in enumerate(neighbors, 1):
            table.add_row(
                str(place),
                self._title(neighbor.video_id),
                printable(neighbor.video_id) if neighbor.video_id in self._titles else "",
                Bar(1, 0, neighbor.score, color="cyan"),
                f"{neighbor.score:.2f}",
                neighbor.reason,
                style="bold yellow" if neighbor.video_id == self._spotlight else None,
            )
        for _ in range(ROWS - len(neighbors)):
            table.add_row("")
        heading = "Trending" if key[1] is None else f"Up next after {self._title(key[1])}"
        return Panel(table, box.ROUNDED, title=Text(heading, "bold"), title_align="left", border_style="cyan")
