"""JSON objects, as columns that are named by dotted paths."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from stream_app.events.values import Column, Faults
from walker_ext.text.columns import attributes, integers

MAX_DEPTH = 64  # players nest five or six levels

_NOTHING: dict[str, Any] = {}
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class DocumentReader:
    """Builds only the top-level keys that the paths start from, and skips the rest of each object."""

    def __init__(self, paths: Iterable[str], max_bytes: int, keys: Collection[str] = ()) -> None:
        """`keys` are top-level keys that are known to hold a dot themselves."""
        self._paths = {path: split_path(path, keys) for path in paths}
        names = {root: f"key{at}" for at, (root, _) in enumerate(self._paths.values())}
        fields = [(name, Any, msgspec.field(default=UNSET, name=root)) for root, name in names.items()]
        document = msgspec.defstruct("Document", fields, gc=False)
        self._fields = {root: getattr(document, name) for root, name in names.items()}
        self._decode = msgspec.json.Decoder(document).decode
        self._empty = document()
        self._max_bytes = max_bytes

    def read(self, values: Sequence[bytes]) -> tuple[dict[str, Column], Faults]:
        """A column for each path that any object has. A value that is no usable object is an empty row."""
        faults = past_limits(values, self._max_bytes)
        pending = iter(
            [b"{}" if row in faults else value for row, value in enumerate(values)] if faults else values
        )
        documents: list[Any] = []
        while len(documents) < len(values):
            try:
                documents.extend(map(self._decode, pending))  # keeps what came before a failure
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                faults[len(documents)] = _fault(values[len(documents)], error)
                documents.append(self._empty)
        roots = {root: attributes(documents, field, UNSET) for root, field in self._fields.items()}
        cells = {
            path: dig(column, steps) for path, (root, steps) in self._paths.items() if (column := roots[root])
        }
        return {path: column for path, column in cells.items() if _has_any(column)}, faults


def split_path(path: str, keys: Collection[str]) -> tuple[str, list[str]]:
    """The top-level key or column, and the steps below it."""
    root, *steps = [path] if path in keys else path.split(".")
    return root, steps


def dig(column: Column, steps: Sequence[str]) -> Column:
    """What lies below each cell. A number steps into a list, and JSON that is held as text is opened."""
    for step in steps:
        try:
            objects = [_NOTHING if cell is UNSET or cell is None else cell for cell in column]
            column = list(map(dict.get, objects, repeat(step), repeat(UNSET)))
        except TypeError:
            column = [_below(cell, step) for cell in column]
    return column


def paths_in(cell: Any, path: str, depth: int = 3) -> Iterator[str]:
    """`path`, and the paths below it, for finding fields by their names."""
    yield path
    if depth and isinstance(cell, dict):
        for key, inner in cell.items():
            yield from paths_in(inner, f"{path}.{key}", depth - 1)
    elif depth and isinstance(cell, list) and cell and isinstance(cell[0], dict):
        yield from paths_in(cell[0], f"{path}.0", depth)


def past_limits(values: Sequence[bytes], max_bytes: int) -> Faults:
    """The values that are too large or too deep to parse."""
    sizes = integers(len, values, len(values))
    faults = dict.fromkeys(np.flatnonzero(sizes > max_bytes).tolist(), f"larger than {max_bytes} bytes")
    # Depth is measured only where there is room for too many levels, and there are enough brackets.
    roomy = np.flatnonzero((sizes > 2 * MAX_DEPTH) & (sizes <= max_bytes))
    text = np.frombuffer(b"".join([values[row] for row in roomy.tolist()]), np.uint8)
    opening = np.flatnonzero(text | 0x20 == ord("{"))  # `[` differs from `{` in that bit alone
    brackets = np.diff(np.searchsorted(opening, sizes[roomy].cumsum()), prepend=0)
    for row in roomy[brackets > MAX_DEPTH].tolist():
        if _depth(values[row]) > MAX_DEPTH:
            faults[row] = f"nested deeper than {MAX_DEPTH} levels"
    return faults


def _depth(value: bytes) -> int:
    outside_strings = b"".join(value.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    return int(_STEPS[np.frombuffer(outside_strings, np.uint8)].cumsum().max(initial=0))


def _below(cell: Any, step: str) -> Any:
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        try:
            cell = msgspec.json.decode(cell)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return UNSET
    if isinstance(cell, dict):
        return cell.get(step, UNSET)
    if isinstance(cell, (list, tuple)) and step.isdecimal() and int(step) < len(cell):
        return cell[int(step)]
    return UNSET


def _has_any(column: Column) -> bool:
    return bool(column) and (column[0] is not UNSET or column.count(UNSET) < len(column))


def _fault(value: bytes, error: Exception) -> str:
    if not value.strip():
        return "empty message"
    if value.startswith(b"\0"):
        return "not JSON: for Avro, set events.schema_registry"
    if not isinstance(error, msgspec.ValidationError):
        return "not JSON"
    return "a number is out of range" if "out of range" in str(error) else "not a JSON object"
