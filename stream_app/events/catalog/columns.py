"""Whole columns of a catalogue file, where one cell alone would be ambiguous."""

import math
import re
from contextlib import suppress
from typing import Any

import msgspec

from stream_app.events.layout import plain
from stream_app.events.times import ORDERS, is_ambiguous, orders_of, to_times
from stream_app.events.values import Column, is_blank, to_list, to_number

_NUMBER = re.compile(
    r"-?(?:0|[1-9]\d{0,14})(?:[.,'\s]\d+)*(?:[eE][-+]\d\d?)?"
)  # "007" and longer ones are ids
_NO_NUMBER = re.compile(r"-+|#[A-Z/0]+[!?]")  # a dash, or a spreadsheet's error
_FLAGS = {"true": True, "false": False, "yes": True, "no": False}
_BARS = re.compile(r"\S\|\S")  # with spaces around it, a bar is punctuation
_CODES = re.compile("lang|country|locale")  # in such a column, "no" is Norway


def typed(name: str, column: Column) -> Column:
    """A column of text as numbers, flags or lists, if all its cells are. One with no value becomes None."""
    texts = {cell for cell in column if not is_blank(cell)}
    meaning: dict[str, Any]
    if numbers := _numbers([text for text in texts if not _NO_NUMBER.fullmatch(text)]):
        meaning = numbers
    elif all(text.lower() in _FLAGS for text in texts) and not _CODES.search(plain(name)):
        meaning = {text: _FLAGS[text.lower()] for text in texts}
    elif all(text[0] + text[-1] == "[]" for text in texts) or any(map(_BARS.search, texts)):
        meaning = {text: listed(text if text[0] == "[" else text.split("|")) for text in texts}
    else:
        meaning = {text: opened(text) for text in texts}
    return [meaning.get(cell) for cell in column]


def _numbers(texts: list[str]) -> dict[str, int | float]:
    """Empty unless all are numbers."""
    if not all(map(_NUMBER.fullmatch, texts)):
        return {}
    numbers = list(map(to_number, without_thousands(texts)))
    if not all(map(math.isfinite, numbers)):
        return {}
    return {text: int(n) if n.is_integer() else n for text, n in zip(texts, numbers, strict=True)}


def as_lists(column: Column) -> Column:
    """A column of tags as an attribute: lists, unless no cell has more than one item."""
    lists = list(map(listed, column))
    return (
        lists if any(len(items) > 1 for items in lists) else [items[0] if items else None for items in lists]
    )


def listed(cell: Any) -> list[Any]:
    items = (item.get("name") if isinstance(item, dict) else item for item in to_list(cell))
    return [item.strip() if isinstance(item, str) else item for item in items if not is_blank(item)]


def opened(cell: Any) -> Any:
    """JSON that is held as text, as Parquet's nested columns are."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell


def in_one_order(column: Column) -> Column:
    """01/02/2027 is read in the order of day and month that the column's other dates show, if they do."""
    dates = {cell for cell in column if isinstance(cell, str) and "/" in cell}
    orders = set(ORDERS).intersection(*filter(None, map(orders_of, dates)))
    if len(orders) != 1:
        return column
    times = dict(zip(dates, to_times(list(dates), orders.pop()).tolist(), strict=True))
    return [
        times[cell] if isinstance(cell, str) and is_ambiguous(cell) and cell in times else cell
        for cell in column
    ]


def without_thousands(column: Column) -> Column:
    """2.400 and 2,400 are told apart by the decimal mark of the other cells."""
    commas = any(isinstance(cell, str) and re.fullmatch(r"-?[\d.\s]+,\d\d?", cell) for cell in column)
    mark = "." if commas else ","
    grouped = re.compile(rf"[1-9]\d?\d?[{mark}]\d{{3}}")
    return [
        cell.replace(mark, "") if isinstance(cell, str) and grouped.fullmatch(cell) else cell
        for cell in column
    ]
