"""A record's attributes: the publisher's own fields, which requests can filter by and ask for."""

import math
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import UNSET

from stream_app.events.catalog.record import Attribute
from stream_app.events.report import printable
from stream_app.events.times import format_time, to_time
from stream_app.events.values import to_text

MAX_ATTRIBUTES = 200
MAX_NAME = 100  # characters
MAX_TEXT = 2048  # characters of a text, or of an item of a list: room for a URL
MAX_ITEMS = 200
MAX_BYTES = 32 * 1024  # of all attributes, as JSON
_EXACT = 2**53  # larger whole numbers do not survive JSON readers, and are ids anyway


def read_attributes(cells: Mapping[str, Any], into: dict[str, Attribute]) -> list[str]:
    """Add the cells that have a value and are not there yet. Returns why each of the others was left out."""
    problems, size = [], len(msgspec.json.encode(into))
    for name, cell in flattened(cells):
        if name in into:
            continue
        try:
            if (value := _to_attribute(cell)) is None:
                continue
            if not 0 < len(name) <= MAX_NAME:
                raise ValueError(f"needs a name of 1 to {MAX_NAME} characters")
            added = len(msgspec.json.encode({name: value}))
            if len(into) == MAX_ATTRIBUTES or size + added > MAX_BYTES:
                raise ValueError(f"is past the limit of {MAX_ATTRIBUTES} attributes or {MAX_BYTES:,} bytes")
            into[name], size = value, size + added
        except ValueError as error:
            problems.append(f"'{printable(name):.{MAX_NAME}}' {error}")
    return problems


def flattened(cells: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The members of an object are attributes of their own: `{"image": {"url": …}}` gives `image.url`."""
    for key, cell in cells.items():
        name = prefix + to_text(key)
        if isinstance(cell, Mapping) and len(name) <= MAX_NAME:
            yield from flattened(cell, f"{name}.")
        else:
            yield name, cell


def _to_attribute(cell: Any) -> Attribute | None:
    if not isinstance(cell, (list, tuple, set, frozenset)):
        return _to_scalar(cell)
    if len(cell) > MAX_ITEMS:
        raise ValueError(f"has more than {MAX_ITEMS} items")
    items = (
        _to_scalar(item) for item in (cell if isinstance(cell, (list, tuple)) else sorted(cell, key=str))
    )
    return tuple(str(item) for item in items if item is not None) or None


def _to_scalar(cell: Any) -> str | bool | int | float | None:
    if isinstance(cell, str):
        if len(cell) > MAX_TEXT:
            raise ValueError(f"is longer than {MAX_TEXT:,} characters")
        return to_text(cell) or None
    if cell is None or cell is UNSET:
        return None
    if isinstance(cell, int):
        return cell if abs(cell) <= _EXACT else _to_scalar(str(cell))
    if isinstance(cell, (float, Decimal)):
        return float(cell) if math.isfinite(cell) else None
    if isinstance(cell, date):
        return format_time(to_time(cell))
    if getattr(cell, "shape", None) == ():  # one of numpy's scalars
        return _to_scalar(cell.item())
    raise ValueError("is not text, a number, true or false, or a list of text")
