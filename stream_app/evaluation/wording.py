"""Times and durations, as people read them."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def moment_text(time: float, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return (_EPOCH + timedelta(seconds=time)).strftime(pattern)


def duration_text(seconds: float) -> str:
    """In the largest unit that divides it."""
    unit, size = next((pair for pair in _UNITS if seconds % pair[1] == 0), _UNITS[-1])
    return f"{seconds / size:,g} {unit}{'' if seconds == size else 's'}"
