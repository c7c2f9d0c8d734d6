"""Columns of cells, as ids, numbers and flags. A clean column costs no Python call per cell."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from operator import ne
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from walker_ext.text.columns import integers, plain_ids, plain_numbers

# Text from a delimited file; anything from JSON, Parquet or a data frame. UNSET is a key that is not there.
Column = Sequence[Any]
Faults = dict[int, str]  # by row

MAX_ID_LENGTH = 512  # characters: room for a URL

# How exports write that a cell has no value.
NO_VALUE = frozenset({"", "null", "none", "nil", "undefined", "nan", "n/a", "#n/a", "<na>", "\\n", "(null)"})
TRUE = frozenset({"true", "t", "yes", "y", "1", "1.0", "on"})
FALSE = frozenset({"false", "f", "no", "n", "0", "0.0", "off"})

_BUILTINS = {str, int, bool, dict, type(None), type(UNSET)}
_SURROGATE = re.compile("[\ud800-\udfff]")  # also what a byte that is not UTF-8 is read as
_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in ".,%+-"}  # `float` itself reads the digits of any script
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)-?\d+,\d+")  # but for 1,234, which could be either
# Thousands and a fraction, or several groups of thousands: 1,234.5 or 1.234,5 or 1 234 567.
_GROUPED = re.compile(r"(\d{1,3}([,. '\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
# Of a list that Python or PostgreSQL wrote: in single quotes, in double quotes, or bare.
_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*+)'?|"((?:[^"\\]|\\.)*+)"?|([^,\s][^,]*)""", re.DOTALL)


def is_blank(cell: Any) -> bool:
    return cell is None or cell is UNSET or (isinstance(cell, str) and cell.strip().lower() in NO_VALUE)


def to_builtins(column: Column) -> Column:
    """Python's own types for numpy's and for UUIDs, and None for whatever marks a missing value."""
    kinds = set(map(type, column))
    if kinds <= _BUILTINS or (kinds <= _BUILTINS | {float} and not any(map(ne, column, column))):
        return column
    return list(map(_to_builtin, column))


def _to_builtin(cell: Any) -> Any:
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, (np.generic, np.ndarray)):
        cell = cell.tolist()
    if isinstance(cell, (list, tuple)):
        return to_builtins(cell)
    if isinstance(cell, UUID):
        return str(cell)
    missing = type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and math.isnan(cell))
    return None if missing else cell


def to_ids(column: Column) -> tuple[Sequence[str], Faults]:
    """Text stays as it is, and whole numbers become text. Nulls and faulty cells become ""."""
    if (ids := plain_ids(column, UNSET, MAX_ID_LENGTH)) is not None:
        return ids, {}
    faults: Faults = {}
    try:
        joined = "".join(column)
    except TypeError:
        if not set(map(type, column)) <= {str, int, type(None), type(UNSET)}:
            faults = {
                row: "is neither text nor a whole number"
                for row, cell in enumerate(column)
                if not (type(cell) is str or type(cell) is int or cell is None or cell is UNSET)
            }
        column = [cell if type(cell) is str else f"{cell}" if type(cell) is int else "" for cell in column]
        joined = "".join(column)
    if integers(len, column, len(column)).max(initial=0) > MAX_ID_LENGTH:
        reason = f"is longer than {MAX_ID_LENGTH} characters"
        faults |= {row: reason for row, cell in enumerate(column) if len(cell) > MAX_ID_LENGTH}
    if "\0" in joined:
        faults |= {row: "holds a NUL character" for row, cell in enumerate(column) if "\0" in cell}
    if not joined.isascii() and _SURROGATE.search(joined):
        faults |= {row: "is not UTF-8" for row, cell in enumerate(column) if _SURROGATE.search(cell)}
    if faults:
        column = ["" if row in faults else cell for row, cell in enumerate(column)]
    return column, faults


def to_text(cell: Any) -> str:
    """A cell of prose. What is not UTF-8 becomes U+FFFD."""
    return "" if cell is None or cell is UNSET else _SURROGATE.sub("\ufffd", str(cell))


def to_list(cell: Any) -> list[Any]:
    """A list, a list as JSON or Python writes it, or text with one of `|`, `;` and `,` between its items."""
    if isinstance(cell, (list, tuple)):
        return list(cell)
    if not isinstance(cell, str):
        return [] if is_blank(cell) else [cell]
    text = cell.strip()
    if text[:1] + text[-1:] in ("[]", "{}"):
        try:
            return msgspec.json.decode(text, type=list[Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return [
                re.sub(r"\\(['\"\\])", r"\1", "".join(item).strip()) for item in _ITEM.findall(text[1:-1])
            ]
    return [item.strip() for item in text.split(next((mark for mark in "|;" if mark in text), ","))]


def to_numbers(column: Column) -> NDArray[np.float64]:
    """NaN where a cell is blank or no number. A percent sign divides by 100."""
    try:
        if (numbers := plain_numbers(column, UNSET)) is not None:
            return numbers
    except (ValueError, OverflowError):
        pass
    cells = [
        cell
        if type(cell) is float or (type(cell) is int and 0 <= cell < 2**64)
        else math.nan
        if cell is UNSET or cell is None
        else to_number(cell)
        for cell in column
    ]
    return np.array(cells, np.float64)


def to_number(cell: Any) -> float:
    if isinstance(cell, bool) or not isinstance(cell, (str, int, float, Decimal)) or cell == "":
        return math.nan
    try:
        return float(cell)
    except (ValueError, OverflowError):
        if not isinstance(cell, str):
            return math.nan
    if (narrowed := cell.translate(_FULL_WIDTH)) != cell:
        return to_number(narrowed)
    if cell.endswith("%") and cell.count("%") == 1:
        return to_number(cell[:-1].strip()) / 100
    if _DECIMAL_COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    grouped = _GROUPED.fullmatch(cell)
    if not grouped or (grouped[2] == "," and cell.count(",") == 1 and not grouped[3]):
        return math.nan
    return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")


def to_flag(cell: Any) -> bool | None:
    """None where the cell says neither yes nor no."""
    word = str(cell).strip().lower() if isinstance(cell, (str, int, float)) else ""
    return True if word in TRUE else False if word in FALSE else None


def to_flags(column: Column, *, other: bool) -> NDArray[np.bool_]:
    """False where blank, and `other` where a cell holds something that is neither yes nor no."""

    def read(cell: Any) -> bool:
        if not cell or is_blank(cell) or cell in ("[]", "{}"):
            return False
        flag = to_flag(cell)
        return other if flag is None else flag

    try:
        meaning = {cell: read(cell) for cell in set(column)}
    except TypeError:  # objects or lists
        return np.fromiter(map(read, column), np.bool_, len(column))
    return np.fromiter(map(meaning.__getitem__, column), np.bool_, len(column))
