"""Whole columns of a catalogue file, where one cell alone would be ambiguous."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from stream_app.events.layout import plain
from stream_app.events.values import Column, is_blank, to_list

_WHOLE = re.compile(r"-?(?:0|[1-9]\d{0,14})")  # "007" and longer numbers are ids
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]\d\d?)?")
_DECIMAL_COMMA = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:,\d\d?)?")
_FLAGS = {"true": True, "false": False, "yes": True, "no": False}
_BARS = re.compile(r"\S\|\S")  # with spaces around it, a bar is punctuation
_CODES = re.compile("lang|country|locale")  # in such a column, "no" is Norway


def typed(name: str, column: Column) -> Column:
    """A column of text as numbers, flags or lists, if all its cells are. One with no value becomes None."""
    texts = {cell for cell in column if not is_blank(cell)}
    meaning: dict[str, Any]
    if all(map(_DECIMAL.fullmatch, texts)) or all(map(_DECIMAL_COMMA.fullmatch, texts)):
        meaning = {
            text: int(text) if _WHOLE.fullmatch(text) else float(text.replace(",", ".")) for text in texts
        }
    elif all(text.lower() in _FLAGS for text in texts) and not _CODES.search(plain(name)):
        meaning = {text: _FLAGS[text.lower()] for text in texts}
    elif all(text[0] + text[-1] == "[]" for text in texts) or any(map(_BARS.search, texts)):
        meaning = {text: listed(text if text[0] == "[" else text.split("|")) for text in texts}
    else:
        meaning = {text: opened(text) for text in texts}
    return [meaning.get(cell) for cell in column]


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


def without_thousands(column: Column) -> Column:
    """2.400 and 2,400 are told apart by the decimal mark of the other cells."""
    commas = any(isinstance(cell, str) and re.fullmatch(r"[\d.]+,\d\d?", cell) for cell in column)
    mark = "." if commas else ","
    grouped = re.compile(rf"[1-9]\d?\d?[{mark}]\d{{3}}")
    return [
        cell.replace(mark, "") if isinstance(cell, str) and grouped.fullmatch(cell) else cell
        for cell in column
    ]
