"""Reads edge lists: tables of source, target and weight, and the text that networkx writes."""

import ast
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import (
    Layout,
    Names,
    ReadReport,
    TableChunk,
    name_of,
    printable,
    read_table,
    to_ids,
    to_numbers,
)
from stream_app.events.files.paths import File
from stream_app.events.files.table import Files, pinned
from walker_ext.text.numbering import IdNumbering

EDGE_LIST = Layout(
    {
        "source": Names("src from source_id src_id from_node_id"),
        "target": Names("dst dest tgt to destination target_id dst_id to_node_id"),
        "weight": Names("weights count"),
    },
    required=("source", "target"),
    order=("source", "target", "weight"),
)
FOURTH_COLUMN = "column 4"  # what `read_table` calls it where no header that we know names it
WEIGHT_RULE = "a weight must be a finite number, zero or more"
SAMPLED_IDS = 1000  # that show what the ids of a file look like
MAX_NETWORKX_LINE = 1 << 16  # characters; parsing a literal takes far more memory than its text
NETWORKX_CHUNK = 4096  # lines

# `a b {'weight': 2}` or `a b {}`. Python's quotes tell it from JSON.
_NETWORKX_LINE = re.compile(r"(?P<ends>[^{]+)(?P<delimiter>[ \t,;|])(?P<attributes>\{(?:'.*)?\})")
_DECIMAL_COMMA = re.compile(r"(?<!\S)[\d.]+,\d+(?!\S)")
_THOUSANDS_POINT = re.compile(r"\.(?<! 0\.)\d{3} ")  # begins with the point, which makes the search fast
_COLUMN_WORD = re.compile(
    r"id|node|vertex|source|src|target|dst|from|to|start|end|head|tail|parent|child|left|right|user|item"
    r"|friend|follower|followee|citing|cited|sender|receiver|origin|name"
)


class Edges(NamedTuple):
    """In any order, between numbered nodes, with weights of zero or more."""

    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any]

    def both_ways(self) -> "Edges":
        back = self.targets, self.sources, self.weights
        return Edges(*map(np.concatenate, zip(self, back, strict=True)))


def bad_weights(weights: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(~np.isfinite(weights) | (weights < 0))


def read_edges(
    source: Any, has_header: bool, columns: str | None, delimiter: str | None
) -> tuple[Edges, list[str]]:
    """The edges, and the id of each node."""
    numbering, weight_reader, report = IdNumbering(), _WeightReader(has_header), ReadReport()
    sources, targets, weights = array("i"), array("i"), array("d")  # these grow in place
    with pinned(source) as found:
        if isinstance(found, Files) and not (columns or has_header) and any(map(_is_networkx, found)):
            chunks: Iterator[TableChunk] = (chunk for file in found for chunk in _networkx_chunks(file))
        else:
            options: dict[str, Any] = {
                "columns": columns,
                "delimiter": delimiter,
                "header": has_header or None,
            }
            chunks = read_table(found, EDGE_LIST, report=report, strict=True, others=not columns, **options)
        for chunk in chunks:
            _refuse_ratings(chunk)
            for nodes, end in ((sources, "source"), (targets, "target")):
                nodes.frombytes(numbering.number(_ids(chunk, end)).tobytes())
            weights.frombytes(weight_reader.read(chunk).tobytes())
    if not sources:
        raise CowatchError(f"{name_of(source)} holds no edges")
    edges, ids = Edges(np.asarray(sources), np.asarray(targets), np.asarray(weights)), numbering.ids()
    if report.headerless and not (columns or has_header) and _starts_with_names(edges, ids):
        raise CowatchError(
            f"the first row of {name_of(source)}, {ids[sources[0]]!r} and {ids[targets[0]]!r}, looks like a "
            "header: pass --has-header. If it is an edge, pass --columns source,target"
        )
    return edges, ids


def _starts_with_names(edges: Edges, ids: Sequence[str]) -> bool:
    """Whether the first edge touches no other, and its ends look like the names of columns."""
    ends = [edges.sources[0], edges.targets[0]]
    if len(edges.sources) == 1 or any(np.isin(nodes[1:], ends).any() for nodes in edges[:2]):
        return False
    names = [ids[end] for end in ends]
    shapes = {_shape(one) for one in ids[:SAMPLED_IDS] if one not in names}
    if shapes & set(map(_shape, names)):
        return False
    if all("0" in shape for shape in shapes) and len(shapes) <= 2:  # numbers, or such as u17 and v5
        return True
    first, second = (re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name) for name in names)
    numbered_pair = len(first) > 1 and first[:-1] == second[:-1] and second[-1] in ("1", "2", "b", "B")
    return numbered_pair or all(
        any(_COLUMN_WORD.fullmatch(w.lower()) for w in words) for words in (first, second)
    )


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _is_networkx(file: File) -> bool:
    first = next(_lines(file), None)
    return first is not None and bool(_NETWORKX_LINE.fullmatch(first[1]))


def _lines(file: File) -> Iterator[tuple[int, str]]:
    """Each line that is neither empty nor a comment, with its number."""
    with file.open_text() as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_NETWORKX_LINE), ""), 1):
            if line.strip() and not line.startswith("#"):
                yield number, line.strip()


def _networkx_chunks(file: File) -> Iterator[TableChunk]:
    lines, fields = _lines(file), EDGE_LIST.order
    while batch := list(islice(lines, NETWORKX_CHUNK)):
        rows = [_networkx_edge(line, file, number) for number, line in batch]
        cells = dict(zip(fields, map(list, zip(*rows, strict=True)), strict=True))
        numbers = [number for number, _ in batch]
        yield TableChunk(cells, numbers, {field: (field,) for field in fields}, f"{file.name}, line", {})


def _networkx_edge(line: str, file: File, number: int) -> tuple[str, str, Any]:
    if match := _NETWORKX_LINE.fullmatch(line):
        ends, attributes = match["ends"].split(match["delimiter"]), _attributes(match["attributes"])
        if len(ends) == 2 and isinstance(attributes, dict):
            return ends[0], ends[1], attributes.get("weight", 1)
    raise CowatchError(
        f"{file.name}, line {number} is not two ids and networkx's attributes: {printable(line)}. "
        'Write the file with networkx.write_edgelist(graph, path, delimiter="\\t", data=["weight"])'
    )


@lru_cache(maxsize=256)
def _attributes(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _refuse_ratings(chunk: TableChunk) -> None:
    """User, item, rating and time would pass for an edge list, in which user 7 and item 7 are one node."""
    for row, cell in enumerate(chunk.others.get(FOURTH_COLUMN, ())):
        if cell:
            raise CowatchError(
                f"{chunk.where(row)} has a fourth column, but an edge list has two or three. For ratings, "
                "pass --recipe co-like or --recipe item2vec. For edges, pass --columns source,target,weight"
            )


def _ids(chunk: TableChunk, end: str) -> Sequence[str]:
    ids, faults = to_ids(chunk.get(end) or [""] * len(chunk))
    if not all(ids):
        row = ids.index("")
        raise CowatchError(f"{chunk.where(row)}: the {end} {faults.get(row, 'is missing')}")
    return ids


class _WeightReader:
    """Reads the weights of one chunk after another. Some faults show only beside the earlier rows."""

    def __init__(self, has_header: bool) -> None:
        self._has_header = has_header
        self._blank: bool | None = None  # whether the column is empty, as where rows end in a delimiter
        self._with_comma = self._with_point = ""  # a weight that is written with each

    def read(self, chunk: TableChunk) -> NDArray[np.float64]:
        cells = chunk.get("weight")
        if (
            cells is None and self._has_header and len(chunk.others) == 1
        ):  # as in jwalk: the third, by any name
            (cells,) = chunk.others.values()
        if cells is None:
            return np.ones(len(chunk))
        blank = all(cell == "" for cell in cells)
        if self._blank is None:
            self._blank = blank
        if self._blank:
            if not blank:
                raise CowatchError(
                    f"{chunk.where(0)}: from here on edges have weights, and before it none do"
                )
            return np.ones(len(chunk))
        weights = to_numbers(cells)
        if len(bad := bad_weights(weights)):
            hint = " (if this is a header, pass --has-header)" if chunk.lines[bad[0]] == 1 else ""
            raise CowatchError(f"{chunk.where(bad[0])}: {WEIGHT_RULE}, not {cells[bad[0]]!r:.40}{hint}")
        self._refuse_mixed_marks(chunk, cells)
        return weights

    def _refuse_mixed_marks(self, chunk: TableChunk, cells: Sequence[Any]) -> None:
        """Beside 2,5 a weight of 1.200 probably means 1200, and would be read as 1.2."""
        if not isinstance(cells[0], str):
            return
        text = f" {' '.join(map(str, cells))} "
        if not self._with_comma and "," in text and (found := _DECIMAL_COMMA.search(text)):
            self._with_comma = found[0]
        if not self._with_point and (found := _THOUSANDS_POINT.search(text)):
            self._with_point = text[: found.end()].split()[-1]
        if self._with_comma and self._with_point:
            raise CowatchError(
                f"{chunk.where(len(chunk) - 1)}: beside the weight {self._with_comma}, {self._with_point} is "
                "ambiguous. Save the weights with no separator of thousands"
            )
