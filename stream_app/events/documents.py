"""JSON objects, as columns that are named by dotted paths."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from stream_app.events.layout import EACH
from stream_app.events.values import Column, Faults
from walker_ext.text.columns import below, larger

MAX_DEPTH = 64  # players nest five or six levels
_ENTRY_NAMES = ("key", "name")  # what names an entry in a list of parameters, as GA4 has them

_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class _Branch:
    """A place that paths lead to or through, with a type that decodes no more of it than they need."""

    def __init__(self, paths: dict[str, list[str]], *, is_root: bool = False) -> None:
        """`paths` gives the steps that are left of each."""
        self.ends = [path for path, steps in paths.items() if not steps]
        onward: dict[str, dict[str, list[str]]] = {}
        for path, steps in paths.items():
            if steps:
                onward.setdefault(steps[0], {})[path] = steps[1:]
        self.children = {step: _Branch(rest) for step, rest in onward.items()}
        fields = [
            (f"key{at}", child.type, msgspec.field(default=UNSET, name=step))
            for at, (step, child) in enumerate(self.children.items())
        ]
        self.struct: Any = msgspec.defstruct("Document", fields, gc=False)
        # Any JSON fits each of these types, so that a document of another shape only lacks the field.
        scalar = str | int | float | bool | None
        self.type: Any
        self.steps: list[Any]  # to each child, as `below` takes them
        if self.ends:
            self.type, self.steps = Any, list(onward)
        elif not is_root and len(onward) == 1 and (step := next(iter(onward))).isdecimal():
            self.type = GenericAlias(list, self.children[step].type) | dict[str, Any] | scalar
            self.steps = [int(step)]
        else:
            self.type = self.struct | list[Any] | scalar
            self.steps = [getattr(self.struct, name) for name, *_ in fields]

    def collect(self, column: list[Any], cells: dict[str, Column]) -> None:
        """Add to `cells` each path at or below this place that any of the column has."""
        cells.update(dict.fromkeys(self.ends, column))
        for step, (name, child) in zip(self.steps, self.children.items(), strict=True):
            if found := below(column, step, UNSET, partial(_below, step=name)):
                child.collect(found, cells)


class DocumentReader:
    """Builds only what the paths lead to, and skips the rest of each object."""

    def __init__(self, paths: Iterable[str], max_bytes: int, keys: Collection[str] = ()) -> None:
        """`keys` are top-level keys that are known to hold a dot themselves."""
        self._root = _Branch(
            {path: [path] if path in keys else path.split(".") for path in paths}, is_root=True
        )
        self._decode = msgspec.json.Decoder(self._root.struct).decode
        self._empty = self._root.struct()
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
        cells: dict[str, Column] = {}
        self._root.collect(documents, cells)
        return cells, faults


def split_path(path: str, keys: Collection[str]) -> tuple[str, list[str]]:
    """The top-level key or column, and the steps below it."""
    root, *steps = [path] if path in keys else path.split(".")
    return root, steps


def dig(column: Column, steps: Sequence[str]) -> Column:
    """What lies below each cell. JSON that is held as text is opened.

    In a list, a number picks an item, and a word picks the value of the entry that has it as its key.
    """
    for step in steps:
        column = below(list(column), step, UNSET, partial(_below, step=step)) or [UNSET] * len(column)
    return column


def paths_in(cell: Any, path: str, depth: int = 3) -> Iterator[str]:
    """`path`, and the paths below it, for finding fields by their names."""
    yield path
    if depth and isinstance(cell, list) and cell and isinstance(cell[0], dict):
        if entries := _entries(cell):
            cell = entries
        else:
            yield from paths_in(cell[0], f"{path}.{EACH}", depth)
    if depth and isinstance(cell, dict):
        for key, inner in cell.items():
            yield from paths_in(inner, f"{path}.{key}", depth - 1)


def past_limits(values: Sequence[bytes], max_bytes: int) -> Faults:
    """The values that are too large or too deep to parse."""
    faults: Faults = {}
    for row in larger(values, max_bytes, MAX_DEPTH):  # depth is measured only where there are enough brackets
        if len(values[row]) > max_bytes:
            faults[row] = f"larger than {max_bytes} bytes"
        elif depths(values[row]).max() > MAX_DEPTH:
            faults[row] = f"nested deeper than {MAX_DEPTH} levels"
    return faults


def depths(text: bytes) -> NDArray[np.int32]:
    """How many lists and objects are open after each byte of JSON; 0 within a string."""
    codes = np.frombuffer(text.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    outside = ~np.logical_xor.accumulate(codes == ord('"'))
    return (_STEPS[codes] * outside).cumsum(dtype=np.int32) * outside


def opened(cell: Any) -> Any:
    """A cell, or what it holds if it is the text of a JSON object or list."""
    if not (isinstance(cell, str) and cell.startswith(("{", "["))):
        return cell
    try:
        return msgspec.json.decode(cell)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return UNSET


def _below(cell: Any, step: str) -> Any:
    if isinstance(cell := opened(cell), dict):
        return cell.get(step, UNSET)
    if not isinstance(cell, (list, tuple)):
        return UNSET
    if step.isdecimal():
        return cell[int(step)] if int(step) < len(cell) else UNSET
    return _entries(cell).get(step, UNSET)


def _entries(items: Sequence[Any]) -> dict[str, Any]:
    """A list such as `[{"key": "a", "value": 1}]`, as an object."""
    pairs = (item for item in items if isinstance(item, dict) and "value" in item)
    return {
        key: item["value"]
        for item in pairs
        for name in _ENTRY_NAMES
        if isinstance(key := item.get(name), str)
    }


def _fault(value: bytes, error: Exception) -> str:
    if not value.strip():
        return "empty message"
    if value.startswith(b"\0"):
        return "not JSON: for Avro, set events.schema_registry"
    if not isinstance(error, msgspec.ValidationError):
        return "not JSON"
    return "a number is out of range" if "out of range" in str(error) else "not a JSON object"
