"""The log of every command, on standard error."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

WINDOW_SECONDS = 60.0
MAX_IDENTICAL = 5  # lines with the same text, in one window
MAX_SIMILAR = 100  # lines from one logging call, in one window: enough for a line about each shard


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RepeatFilter())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=[handler]
    )
    logging.getLogger("stream_app").setLevel(logging.INFO)


@dataclass
class _LogWindow:
    """What one logging call has written since `start`."""

    start: float
    written: Counter[str] = field(default_factory=Counter)
    dropped: int = 0


class RepeatFilter(logging.Filter):
    """Drops repeated lines, so that a fault that recurs cannot fill a disk. Debug lines all pass."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._windows: dict[tuple[str, int, int], _LogWindow] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno <= logging.DEBUG:
            return True
        try:
            text = record.getMessage()
        except (TypeError, ValueError, KeyError):
            return True  # the handler reports a bad format, whereas a filter would raise it in the caller
        call, now, notes = (record.pathname, record.lineno, record.levelno), self._clock(), ""
        window = self._windows.setdefault(call, _LogWindow(now))
        if now - window.start >= WINDOW_SECONDS:
            if window.dropped:
                notes += f" ({window.dropped:,} lines like this were left out)"
            window = self._windows[call] = _LogWindow(now)
        if window.written[text] >= MAX_IDENTICAL or window.written.total() >= MAX_SIMILAR:
            window.dropped += 1
            return False
        window.written[text] += 1
        if window.written[text] == MAX_IDENTICAL or window.written.total() == MAX_SIMILAR:
            notes += " (repeats are left out for up to a minute)"
        if notes:
            record.msg, record.args = text + notes, ()
        return True
