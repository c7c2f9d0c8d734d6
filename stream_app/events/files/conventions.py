"""What one cell cannot tell and a column can: the unit of its numbers, and the order of its dates."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events.chunk import TableChunk
from stream_app.events.layout import plain
from stream_app.events.mapping import OVERSHOOT, EventMapping
from stream_app.events.misspelling import is_misspelt, suspects
from stream_app.events.report import ReadReport, printable
from stream_app.events.times import DAY, FIRST_MILLISECOND, hidden_date, is_ambiguous, orders_of, to_times
from stream_app.events.values import Column, is_blank, to_numbers

SAMPLE = 200  # cells that show how a column is written
REWATCHED = 5  # a fraction of a video goes up to about this, where viewers watch it again and again
# The shares of a column of progress that may lie beyond that if it is in fractions, or beyond 100 in percent.
STRAY_FRACTIONS, STRAY_PERCENT = 0.2, 0.02

_SET_FORMAT = "Set events.time_format, or COWATCH_EVENTS_TIME_FORMAT, to"


def time_format_of(first: TableChunk, read_again: Callable[[], Iterable[TableChunk]]) -> str:
    """By the first chunk; or, where its dates leave the order open, by the first date that decides it."""
    cells = first.get("timestamp") or []
    sample = _sample(cells)
    numbers = to_numbers(sample)
    if len(numbers := numbers[np.isfinite(numbers)]) > len(sample) / 2:
        return _unit_of(np.sort(numbers), first.where(0))
    doubtful = next(filter(is_ambiguous, sample), None)
    if doubtful is None:
        return _order_of(sample) or "auto"
    if order := _order_of(cell for chunk in read_again() for cell in chunk.get("timestamp") or ()):
        return order
    raise CowatchError(
        f"{first.where(cells.index(doubtful))}: '{printable(doubtful)}' could have the day or the month "
        f"first. {_SET_FORMAT} day-first or month-first"
    )


def join_date_and_time(chunk: TableChunk) -> TableChunk:
    """A `time` column counts alone, or as the clock of a `date` column."""
    columns = chunk.columns("timestamp")
    if len(columns) != 2 or plain(list(columns)[1]) != "time":
        return chunk
    (day, days), (clock, clocks) = columns.items()
    if all(re.match(r"\d\d?:\d\d", str(cell)) for cell in _sample(clocks)[:1]):
        joined = [f"{a} {b}" if not is_blank(b) else None for a, b in zip(days, clocks, strict=True)]
        return replace(
            chunk, cells={**chunk.cells, day: joined}, sources=chunk.sources | {"timestamp": (day,)}
        )
    step = len(chunk) // SAMPLE + 1
    gaps = np.abs(to_times(clocks[::step]) - to_times(days[::step]))
    if np.mean(gaps < 2 * DAY) > 0.5:  # a whole time, of which the other column is just the day
        return replace(chunk, sources=chunk.sources | {"timestamp": (clock,)})
    raise CowatchError(
        f"{chunk.where(0)}: timestamp could be the column '{printable(day)}' or '{clock}', which is no "
        f"clock such as 18:05. If '{clock}' is a whole time, pass --columns timestamp={clock}. If it is no "
        f"time at all, pass --columns {shlex.quote('timestamp=' + printable(day))}"
    )


def refuse_misspelt_publisher(chunk: TableChunk, mapping: EventMapping, report: ReadReport) -> None:
    if not (rows := mapping.without_publisher(chunk)):
        return
    if column := next(filter(is_misspelt, report.unused), None):
        option = shlex.quote("publisher_id=" + printable("|".join([*chunk.columns("publisher_id"), column])))
        raise CowatchError(
            f"{chunk.where(rows[0])} has no publisher_id, and '{printable(column)}' nearly spells it. "
            f"Pass --columns {option}. If it means something else, rename it"
        )
    # The columns of JSON are the keys of its first objects. Later objects may have others.
    columns = chunk.sources.get("publisher_id", ())
    objects = {
        row: {key: value for key, value in whole.items() if key not in columns}
        for row, whole in (suspects(chunk.documents, rows) if chunk.documents else {}).items()
    }
    if misspelt := mapping.misspelt(objects):
        row = min(misspelt)
        key = printable(next(filter(is_misspelt, objects[row])))
        raise CowatchError(
            f"{chunk.where(row)} has no publisher_id, and '{key}' nearly spells it. "
            f'Set events.publisher_id to "{key}", or to [] if it means something else'
        )


def infer_progress_unit(chunk: TableChunk, mapping: EventMapping, report: ReadReport) -> None:
    """Tell percent from fractions, by a column's name and its first values."""
    for name, column in chunk.columns("progress").items():
        if (sample := _sample(column)) and np.isnan(to_numbers(sample)).all():
            report.note(f"'{printable(name)}' holds no numbers, so progress is unknown")
        if name in mapping.scales or mapping.scales_itself(name):
            continue
        numbers = to_numbers(column)
        if not len(numbers := numbers[np.isfinite(numbers) & (numbers > 0)]):
            continue
        named = re.search("percent|pct", plain(name))
        if _are_fractions(numbers, is_called_percent=bool(named)):
            mapping.scales[name] = 1.0
        elif named or np.mean(numbers > 100) < STRAY_PERCENT:
            mapping.scales[name] = 100.0
            if not named:
                report.note(f"'{printable(name)}' goes up to {numbers.max():g}, and is read as percent")
        else:
            raise CowatchError(
                f"{chunk.where(0)}: '{printable(name)}' goes up to {numbers.max():g}, so it is neither a "
                "fraction nor percent. Set events.progress_scale, or pass --columns duration=NAME if it is "
                "a position, or --columns progress= to go without"
            )


def note_float_ids(chunk: TableChunk, report: ReadReport) -> None:
    sample = _sample(chunk.get("video_id"))
    if sample and all(isinstance(cell, str) and re.fullmatch(r"\d+\.0", cell) for cell in sample):
        report.note(f"ids stay as typed: the video '{sample[0]}' is not the video '{sample[0][:-2]}'")


def _are_fractions(numbers: NDArray[np.float64], *, is_called_percent: bool) -> bool:
    """By the bulk of them, so that a few viewers who watched a video twice do not change the unit."""
    if is_called_percent:
        return bool(numbers.max() <= REWATCHED and np.median(numbers) <= OVERSHOOT)
    return bool(np.mean(numbers < 1) > 0.5 or np.mean(numbers > REWATCHED) < STRAY_FRACTIONS)


def _unit_of(ascending: NDArray[np.float64], where: str) -> str:
    """The tenth at either end is not heeded, since any log has some wrong times."""
    low, middle, high = ascending[[len(ascending) // 10, len(ascending) // 2, -1 - len(ascending) // 10]]
    if (other := hidden_date(middle)) and hidden_date(low) == hidden_date(high) == other:
        raise CowatchError(
            f"{where}: times such as {middle:.15g} could be dates or epoch seconds. "
            f"{_SET_FORMAT} {other} or seconds"
        )
    if middle >= 1e6 * FIRST_MILLISECOND:
        return "nanoseconds"
    return "microseconds" if middle >= 1e3 * FIRST_MILLISECOND else "auto"


def _order_of(cells: Iterable[Any]) -> str | None:
    return next((orders[0] for orders in map(orders_of, cells) if len(orders) == 1), None)


def _sample(column: Column | None) -> Column:
    cells = column or ()
    return [cell for cell in cells[:: len(cells) // SAMPLE + 1] if not is_blank(cell)]
