"""Weighted directed graphs, from edge lists, .npz files, matrices and networkx."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.offline.edge_lists import WEIGHT_RULE, Edges, bad_weights, read_edges
from stream_app.offline.files import replacing

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
        if len(bad := bad_weights(entries.data)):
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
        edges, names = read_edges(source, has_header, columns, delimiter)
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
