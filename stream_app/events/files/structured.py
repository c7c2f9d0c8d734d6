"""Tables that name their own columns: JSON, Parquet and data frames."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice
from typing import IO, Any

import msgspec
import numpy as np

from stream_app.errors import CowatchError
from stream_app.events.chunk import Rows
from stream_app.events.documents import DocumentReader, depths, paths_in
from stream_app.events.files.database import connect, exactly
from stream_app.events.files.paths import File
from stream_app.events.values import Column, to_builtins

ROWS = 4096  # in a chunk
SAMPLE = 1000  # objects whose keys are taken for the table's columns
MAX_PATHS = 1000  # keys that are really data have no end
MAX_LINE = 1 << 20  # bytes of one object; Kafka's own default limit
JSON_BLOCK = 1 << 18  # characters
MAX_ITEM = 4 * MAX_LINE  # bytes within which an item of an array must end, even to be skipped
EXACT_FLOATS = 2**53  # larger whole numbers may have been rounded


class JsonTable:
    """An object a line, or one array of objects."""

    complete = False

    def __init__(self, file: File, *, array: bool, every_key: bool) -> None:
        """Its columns are the keys of the first objects, or with `every_key` of all."""
        self._file, self._array = file, array
        self.format, self.unit = ("a JSON array", "object") if array else ("JSON Lines", "line")
        objects = chain.from_iterable(values for _, values in self._blocks())
        self.names, self.keys = keys_in(islice(objects, None if every_key else SAMPLE))
        if not self.names and not array:
            raise CowatchError(f"{file.name} is not JSON Lines: each line must be one whole JSON object")

    def read(self, names: Collection[str]) -> Iterator[Rows]:
        reader = DocumentReader(names, MAX_LINE, self.keys)
        for lines, values in self._blocks():
            cells, faults = reader.read(values)
            malformed = [
                (lines[row], faults[row], values[row].decode(errors="replace")) for row in sorted(faults)
            ]
            if faults:
                good = [row for row in range(len(lines)) if row not in faults]
                cells = {name: [column[row] for row in good] for name, column in cells.items()}
                lines, values = [lines[row] for row in good], [values[row] for row in good]
            yield Rows(cells, lines, malformed, values)

    def _blocks(self) -> Iterator[tuple[Sequence[int], list[bytes]]]:
        """Some thousands of objects at a time, after their lines or their places in the array."""
        with self._file.open_text() as text:
            start = 1
            for values in _items(text, self._file.name) if self._array else _lines(text):
                numbers = range(start, start + len(values))
                start += len(values)
                if all(values):
                    yield numbers, values
                else:
                    yield list(compress(numbers, values)), list(filter(None, values))


class ParquetTable:
    format, unit, complete = "Parquet", "row", True
    _SCAN = "FROM read_parquet($path, hive_partitioning = false)"

    def __init__(self, file: File) -> None:
        self._work, self._path = f"read {file.name}", {"path": exactly(file.path)}
        with connect(self._work) as database:
            described = database.execute(f"DESCRIBE {self._SCAN}", self._path).fetchall()
        self._types = {name: kind for name, kind, *_ in described}
        self.names = list(self._types)

    def read(self, names: Collection[str]) -> Iterator[Rows]:
        selected = ", ".join(self._select(name) for name in names)
        with connect(self._work) as database:
            database.execute(f"SELECT {selected} {self._SCAN}", self._path)
            line = 1
            while rows := database.fetchmany(ROWS):
                columns = map(_whole, zip(*rows, strict=True))
                yield Rows(dict(zip(names, columns, strict=True)), range(line, line + len(rows)))
                line += len(rows)

    def _select(self, name: str) -> str:
        """Columns go by their place, so that no name enters the query."""
        column, kind = f"#{self.names.index(name) + 1}", self._types[name]
        if kind.endswith(("]", ")")) and not kind.startswith("DECIMAL"):
            return f"to_json({column})"  # what is nested is opened as it is needed
        if kind.startswith("TIMESTAMP"):
            return f"{column}::TIMESTAMP"
        if kind.startswith("DECIMAL"):
            return f"{column}::{'HUGEINT' if kind.endswith(',0)') else 'DOUBLE'}"
        if kind == "BLOB":  # how older writers store text
            return f"coalesce(try(decode({column})), hex({column}))"
        return f"{column}::VARCHAR" if kind == "UUID" else column


class FrameTable:
    """A pandas DataFrame, used through its own methods so that pandas is never imported."""

    format, unit, complete = "a data frame", "row", True

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
            raise CowatchError(f"expected a path or a pandas DataFrame, not {type(frame).__name__}")
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame
        self.names = list(map(str, self._frame.columns))

    def read(self, names: Collection[str]) -> Iterator[Rows]:
        for start in range(0, len(self._frame), 16 * ROWS):
            part = self._frame.iloc[start : start + 16 * ROWS]
            cells = {name: _from_series(part.iloc[:, self.names.index(name)]) for name in names}
            yield Rows(cells, range(start + 1, start + 1 + len(part)))


def keys_in(values: Iterable[bytes]) -> tuple[list[str], set[str]]:
    """The paths in some JSON objects, and their top-level keys. Only a sample is searched in depth."""
    paths: dict[str, None] = {}
    keys: set[str] = set()
    for count, value in enumerate(values):
        try:
            document: Mapping[str, Any] = msgspec.json.decode(value, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
        if count < SAMPLE and len(paths) < MAX_PATHS:
            paths |= {path: None for key, cell in document.items() for path in paths_in(cell, key)}
        elif len(keys) < MAX_PATHS:
            paths |= dict.fromkeys(document)
        keys.update(document)
    return list(paths), keys


def _lines(text: IO[str]) -> Iterator[list[bytes]]:
    """A block at a time. Of a line that is too long, only enough to see that it is."""
    while block := text.read(JSON_BLOCK) + (rest := text.readline(MAX_LINE + 1)):
        lines = _as_written(block).removesuffix(b"\n").split(b"\n")
        yield [line if len(line) > MAX_LINE else line.strip() for line in lines]
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE)


def _items(text: IO[str], name: str) -> Iterator[list[bytes]]:
    """Those of a JSON array. Each block is cut at its last comma between items, and parsed as an array."""
    pending, count = b"", 0
    while True:
        block = _as_written(text.read(JSON_BLOCK + len(pending)))
        whole = pending = pending + block
        if block:
            commas = np.flatnonzero((depths(pending) == 1) & (np.frombuffer(pending, np.uint8) == ord(",")))
            if not len(commas):
                if len(pending) > MAX_ITEM:
                    raise CowatchError(f"{name}: object {count + 1:,} does not end within {MAX_ITEM:,} bytes")
                continue
            whole, pending = pending[: commas[-1]] + b"]", b"[" + pending[commas[-1] + 1 :]
        try:
            items = msgspec.json.decode(whole, type=list[msgspec.Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            after = f", counting from the end of object {count:,}" if count else ""
            raise CowatchError(f"{name} is not JSON: {error}{after}") from None
        count += len(items)
        yield list(map(bytes, items))
        if not block:
            return


def _as_written(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _from_series(series: Any) -> Column:
    if series.dtype.kind == "M":
        naive = series.dt.tz_convert(None) if series.dt.tz else series
        return naive.to_numpy("datetime64[us]").tolist()
    cells = series.astype(object).where(series.notna(), None).tolist()
    return _whole(to_builtins(cells) if series.dtype == object else cells)


def _whole(cells: Column) -> Column:
    """One missing value turns a column of whole numbers into floats. This turns it back."""
    if float not in set(map(type, cells)):
        return cells
    return [int(c) if type(c) is float and abs(c) < EXACT_FLOATS and c.is_integer() else c for c in cells]
