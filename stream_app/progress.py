"""Progress of long work, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: int | None, unit: str = "events") -> "tqdm[Any]":
    """A bar that shows only once the work has taken a while, and seldom where it would fill a log."""
    pause = 0.2 if sys.stderr.isatty() else 5.0
    return tqdm(
        desc=description, total=total, unit=f" {unit}", unit_scale=True, delay=pause, mininterval=pause
    )
