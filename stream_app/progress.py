"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

_placement: dict[str, Any] = {}


def place_bars(line: int) -> None:
    """Keep this process's bars on that line of a terminal, since other processes draw theirs too."""
    if sys.stderr.isatty():
        _placement.update(position=line, leave=False)


class Bar:
    """Shows only once the work has taken a while: to import tqdm takes a tenth of a short command's time."""

    def __init__(self, description: str, total: int | None, unit: str) -> None:
        self._pause = 0.2 if sys.stderr.isatty() else 5.0  # seldom, where it would fill a log
        self._look: dict[str, Any] = {"desc": description, "total": total, "unit": f" {unit}", **_placement}
        self._show_at = time.monotonic() + self._pause
        self._done = 0
        self.shown: tqdm[Any] | None = None

    def update(self, count: int = 1) -> None:
        self._done += count
        if self.shown is not None:
            self.shown.update(count)
        elif time.monotonic() >= self._show_at:
            from tqdm import tqdm

            self.shown = tqdm(initial=self._done, unit_scale=True, mininterval=self._pause, **self._look)


@contextmanager
def progress_bar(description: str, total: int | None, unit: str = "events") -> Iterator[Bar]:
    bar = Bar(description, total, unit)
    try:
        yield bar
    finally:
        if bar.shown is not None:
            bar.shown.close()
