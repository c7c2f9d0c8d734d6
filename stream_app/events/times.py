"""Times as people and programs write them, as epoch seconds. A time without a zone is UTC."""

import math
import re
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events.report import printable
from stream_app.events.values import Column, to_number, to_numbers
from walker_ext.text.columns import iso_seconds

PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
ORDERS = ("day-first", "month-first")
# From here on a number is milliseconds (1985). Below it, the usual "never" of year 9999 stays in the future.
FIRST_MILLISECOND = 5e11
DAY = 86_400
SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days
SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
LONGEST = 64  # characters of a written time

_EPOCH = datetime(1970, 1, 1)
_CLOCK = re.compile(
    r"(?:^|[\sT_]|(?<=/\d{4}):)(?:at )?(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?"
    r"(?:\s*(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[+-])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?"
    r"(?: UTC)?(?=\s|$)",
    re.IGNORECASE | re.ASCII,
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}


def parse_time(text: str) -> float:
    """One time, as given to `--from` or `--until`."""
    seconds = to_time(text)
    if not math.isfinite(seconds):
        raise CowatchError(
            f"'{printable(text)}' {why_unread(text)}: write 2027-01-31T18:00:00Z, or epoch seconds"
        )
    return seconds


def format_time(seconds: float) -> str:
    """ISO 8601, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def to_time(cell: Any) -> float:
    return float(to_times([cell])[0])


def to_times(column: Column, time_format: str = "auto") -> NDArray[np.float64]:
    """NaN where a cell is blank, unreadable or ambiguous. `time_format` is as in the settings."""
    if "%" not in time_format and (uniform := iso_seconds(column, LONGEST)) is not None:
        return uniform
    first = column[0] if column else None
    if isinstance(first, datetime) or (isinstance(first, str) and ":" in first) or "%" in time_format:
        written = np.array([_written(cell, time_format) for cell in column], np.float64)
        if len(rest := np.flatnonzero(np.isnan(written))) and "%" not in time_format:
            written[rest] = _counted([column[row] for row in rest.tolist()], time_format)
        return written
    counted = _counted(column, time_format)
    rest = np.flatnonzero(np.isnan(counted))
    counted[rest] = [_written(column[row], time_format) for row in rest.tolist()]
    return counted


def orders_of(cell: Any) -> list[str]:
    """The orders of day and month in which a cell can be read."""
    return [order for order in ORDERS if isinstance(cell, str) and not math.isnan(_spelled(cell, order))]


def is_ambiguous(cell: Any) -> bool:
    """Whether a cell is one time with the day first, and another with the month first."""
    return len(orders_of(cell)) == len(ORDERS) and math.isnan(_spelled(cell, "auto"))


def why_unread(cell: Any) -> str:
    """What is wrong with a cell that gave no time, as the end of a sentence about it."""
    return "could have the day or the month first" if is_ambiguous(cell) else "is not a time"


def hidden_date(number: float) -> str | None:
    """The time format in which a number is a likelier time than as epoch seconds."""
    if SPREADSHEET_DAYS[0] < number < SPREADSHEET_DAYS[1]:
        return "spreadsheet"
    if digits := re.fullmatch(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(\d{6})?", f"{number:.15g}"):
        return "%Y%m%d%H%M%S" if digits[1] else "%Y%m%d"
    return None


def _counted(column: Column, time_format: str) -> NDArray[np.float64]:
    numbers = to_numbers(column)
    numbers[np.abs(numbers) > 1e30] = np.nan  # no time in any unit, and arithmetic on it could overflow
    if time_format in PER_SECOND:
        return numbers / PER_SECOND[time_format]
    if time_format == "spreadsheet":
        return np.round((numbers - SPREADSHEET_EPOCH) * DAY, 3)
    return np.where(numbers >= FIRST_MILLISECOND, numbers / 1e3, numbers)


def _written(cell: Any, time_format: str) -> float:
    if type(cell) is int and "%" in time_format:
        cell = str(cell)
    if isinstance(cell, str):
        if len(cell) > LONGEST:
            return math.nan
        try:
            if "%" in time_format:
                cell = datetime.strptime(cell, time_format)
            elif ":" in cell or cell[8:9] == "T":  # else it would take plain numbers for dates
                cell = datetime.fromisoformat(cell)
            else:
                return _spelled(cell, time_format)
        except (ValueError, re.error):
            return _spelled(cell, time_format)
    elif not isinstance(cell, datetime):
        return (cell - _EPOCH.date()).total_seconds() if isinstance(cell, date) else math.nan
    return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()


def _spelled(text: str, order: str) -> float:
    """The day is read apart from the clock, since a log has few days and they can be remembered."""
    if len(text) > LONGEST:
        return math.nan
    if not (clock := _CLOCK.search(text)):
        return _midnight(text, order) if math.isnan(to_number(text)) else math.nan
    hour = int(clock["h"])
    if hour > (12 if clock["half"] else 23):
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] in "pP")
    seconds = hour * 3600 + int(clock["m"]) * 60
    if clock["sign"]:
        seconds -= int(clock["sign"] + "1") * (int(clock["zh"]) * 3600 + int(clock["zm"] or 0) * 60)
    day = _midnight(f"{text[: clock.start()]} {text[clock.end() :]}", order)
    return day + seconds + float((clock["s"] or "0").replace(",", "."))


@lru_cache(maxsize=16_384)
def _midnight(text: str, order: str) -> float:
    """NaN unless the day has exactly one reading."""
    words = re.findall(r"\d+|[^\W\d]+", _FILLER.sub("", text.lower()))
    if len(words) != 3:
        return math.nan
    a, b, c = words
    if len(a) == 4 and a.isdecimal():
        return _date(a, b, c)
    # 01.02.2024 is in February wherever dates have dots.
    if b in _MONTHS or (order not in ORDERS and a not in _MONTHS and text.count(".") == 2):
        return _date(c, b, a)
    if a in _MONTHS:
        return _date(c, a, b)
    readings = {"day-first": _date(c, b, a), "month-first": _date(c, a, b)}
    possible = {seconds for seconds in readings.values() if not math.isnan(seconds)}
    return readings.get(order, possible.pop() if len(possible) == 1 else math.nan)


def _date(year: str, month: str, day: str) -> float:
    try:
        full = {2: (int(year) - 69) % 100 + 1969, 4: int(year)}[len(year)]  # as POSIX reads two digits
        return (datetime(full, _MONTHS.get(month) or int(month), int(day)) - _EPOCH).total_seconds()
    except (KeyError, ValueError, OverflowError):
        return math.nan
