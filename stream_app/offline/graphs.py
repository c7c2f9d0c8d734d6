"""Weighted directed graphs, from edge lists, .npz files, matrices and networkx.

Importing scipy takes as long as embedding a small graph, so an edge list does without it.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import Layout, Names, TableChunk, name_of, read_table, to_ids, to_numbers
from stream_app.offline.files import replacing
from walker_ext.text.numbering import Numbering

if TYPE_CHECKING:
    from scipy.sparse import csr_array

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


class Edges(NamedTuple):
    """In any order, between numbered nodes, with weights of zero or more."""

    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any]

    def both_ways(self) -> "Edges":
        back = self.targets, self.sources, self.weights
        return Edges(*map(np.concatenate, zip(self, back, strict=True)))


@dataclass(frozen=True, eq=False)
class Graph:
    """Node a links to `targets[offsets[a]:offsets[a + 1]]`, which ascend, with positive weights."""

    offsets: NDArray[np.int64]
    targets: NDArray[np.int32]
    weights: NDArray[Any]
    labels: Sequence[str]

    @classmethod
    def of(cls, matrix: Any, labels: Iterable[object] | None = None) -> Self:
        """Check a square matrix, sum repeated entries and drop zeros. Labels default to row numbers."""
        from scipy.sparse import coo_array

        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
            raise CowatchError(f"a graph is a square matrix of numbers, not {matrix.dtype} of {matrix.shape}")
        names = _check_labels(range(matrix.shape[0]) if labels is None else labels, matrix.shape[0])
        entries = coo_array(matrix)
        if len(bad := _bad_weights(entries.data)):
            source, target = names[entries.row[bad[0]]], names[entries.col[bad[0]]]
            raise CowatchError(f"{source!r} links to {target!r} with {entries.data[bad[0]]}: {WEIGHT_RULE}")
        return cls.of_edges(Edges(entries.row, entries.col, entries.data), names)

    @classmethod
    def of_edges(cls, edges: Edges, labels: Sequence[str]) -> Self:
        """Sum repeated edges, and drop zeros."""
        sources, targets, weights = edges
        pairs = sources.astype(np.int64) << 32 | targets
        if not weights.all():
            pairs, weights = pairs[weights > 0], weights[weights > 0]
        order = np.argsort(pairs)
        pairs, weights = pairs[order], weights[order].astype(np.float64, copy=False)
        firsts = np.diff(pairs, prepend=-1) > 0
        if not firsts.all():
            pairs, weights = pairs[firsts], np.bincount(np.cumsum(firsts) - 1, weights)
        if np.isinf(weights).any():
            raise CowatchError("the weights of a repeated edge add up to more than a float holds")
        offsets = np.searchsorted(pairs, np.arange(len(labels) + 1) << 32)
        return cls(offsets, pairs.astype(np.int32), weights, labels)

    @cached_property
    def links(self) -> "csr_array":
        """`links[a, b]` is the weight from `labels[a]` to `labels[b]`."""
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.targets, self.offsets), shape=(len(self.labels),) * 2)

    def undirected(self) -> Self:
        """Each link in both directions. Links that already go both ways add up."""
        sources = np.arange(len(self.labels), dtype=np.int32).repeat(np.diff(self.offsets))
        return self.of_edges(Edges(sources, self.targets, self.weights).both_ways(), self.labels)

    def save(self, path: str | Path) -> None:
        """As an .npz of `data`, `indices`, `indptr`, `shape` and `labels`, which is jwalk's layout."""
        shape, labels = (len(self.labels),) * 2, np.array(self.labels)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(
                file, data=self.weights, indices=self.targets, indptr=self.offsets, shape=shape, labels=labels
            )


def read_graph(
    source: Any,
    *,
    labels: Iterable[object] | None = None,
    undirected: bool = False,
    has_header: bool = False,
    columns: str | None = None,
    delimiter: str | None = None,
) -> Graph:
    """From an edge list (a file or a data frame), an .npz, a networkx graph, or a matrix with `labels`."""
    if isinstance(source, Graph):
        graph = source
    elif hasattr(source, "tocoo") or isinstance(source, np.ndarray):
        graph = Graph.of(source, labels)
    elif hasattr(source, "is_multigraph"):
        graph = _from_networkx(source)
    elif isinstance(source, str | Path) and str(source).lower().endswith(".npz"):
        graph = _from_npz(source)
    else:
        edges, names = _read_edges(source, has_header, columns, delimiter)
        return Graph.of_edges(edges.both_ways() if undirected else edges, names)
    return graph.undirected() if undirected else graph


def _check_labels(labels: Iterable[object], nodes: int) -> list[str]:
    names = list(map(str, labels))
    if not nodes:
        raise CowatchError("the graph has no nodes")
    if len(names) != nodes:
        raise CowatchError(f"the graph has {nodes:,} nodes but {len(names):,} labels")
    if len(set(names)) != nodes:
        raise CowatchError(f"two nodes have the label {Counter(names).most_common(1)[0][0]!r}")
    return names


def _bad_weights(weights: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(~np.isfinite(weights) | (weights < 0))


def _from_networkx(graph: Any) -> Graph:
    import networkx

    return Graph.of(networkx.to_scipy_sparse_array(graph) if graph else np.empty((0, 0)), graph)


def _from_npz(path: str | Path) -> Graph:
    from scipy import sparse

    try:
        with np.load(path) as file:  # refuses pickles, which could run code
            if "format" in file:
                matrix = sparse.load_npz(path)
            else:
                arrays = file["data"], file["indices"], file["indptr"]
                matrix = sparse.csr_array(arrays, shape=tuple(file["shape"]))
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            labels = file["labels"].ravel().tolist() if "labels" in file else None
        return Graph.of(matrix, labels and [one.decode() if type(one) is bytes else one for one in labels])
    except (BadZipFile, EOFError, KeyError, NotImplementedError, TypeError, ValueError, zlib.error) as error:
        raise CowatchError(
            f"{path} is not an .npz of plain arrays data, indices, indptr, shape and labels: {error}"
        ) from error


def _read_edges(
    source: Any, has_header: bool, columns: str | None, delimiter: str | None
) -> tuple[Edges, list[str]]:
    numbering = Numbering()
    sources, targets, weights = array("i"), array("i"), array("d")  # these grow in place
    for chunk in read_table(
        source, EDGE_LIST, columns=columns, delimiter=delimiter, header=has_header or None, others=not columns
    ):
        _refuse_ratings(chunk)
        for nodes, end in ((sources, "source"), (targets, "target")):
            nodes.frombytes(numbering.number(_ids(chunk, end)).tobytes())
        weights.frombytes(_weights(chunk, has_header).tobytes())
    if not sources:
        raise CowatchError(f"{name_of(source)} holds no edges")
    return Edges(np.asarray(sources), np.asarray(targets), np.asarray(weights)), numbering.ids()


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


def _weights(chunk: TableChunk, has_header: bool) -> NDArray[np.float64]:
    cells = chunk.get("weight")
    if cells is None and has_header and len(chunk.others) == 1:  # as in jwalk: the third, by any name
        (cells,) = chunk.others.values()
    if cells is None:
        return np.ones(len(chunk))
    weights = to_numbers(cells)
    if len(bad := _bad_weights(weights)):
        hint = " (if this is a header, pass --has-header)" if chunk.lines[bad[0]] == 1 else ""
        raise CowatchError(f"{chunk.where(bad[0])}: {WEIGHT_RULE}, not {cells[bad[0]]!r:.40}{hint}")
    return weights
