"""The peers' side of the walk and embedding benchmarks. Runs in their environment: `JOB JSON_ARGUMENTS`."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Walker = Callable[[float, float, int], Any]  # p, q and a number of walks -> walks from random nodes


def _is_weighted(edges: str) -> bool:
    with Path(edges).open() as lines:
        return len(next(lines).split()) == 3


def _ensmallen_graph(edges: str) -> Any:
    from ensmallen import Graph

    return Graph.from_csv(
        edge_path=edges,
        directed=False,
        edge_list_separator="\t",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        weights_column_number=2 if _is_weighted(edges) else None,
        verbose=False,
    )


def _ensmallen_walker(edges: str, length: int) -> Walker:
    """With its defaults, under which a step from a hub looks at a sample of 100 links."""
    graph = _ensmallen_graph(edges)
    graph.enable()  # its optional tables, which trade memory for speed
    return lambda p, q, walks: graph.random_walks(
        walks, walk_length=length, return_weight=1 / p, explore_weight=1 / q
    )


def _fastnode2vec_walker(matrix: Any, weighted: bool, length: int) -> Walker:
    """Its compiled walk, called once a walk as it does itself, but with no look-up of names."""
    from fastnode2vec import graph

    arrays, kernel = [matrix["indptr"], matrix["indices"]], graph._random_walk
    if weighted:
        degrees = np.diff(matrix["indptr"])
        shares = matrix["data"] / np.add.reduceat(matrix["data"], matrix["indptr"][:-1]).repeat(degrees)
        arrays.append(graph._csr_row_cumsum(matrix["indptr"], shares.astype(float)))
        kernel = graph._random_walk_weighted
    walk, nodes = partial(kernel, *arrays, length), len(arrays[0]) - 1
    return lambda p, q, walks: [walk(p, q, at) for at in np.random.randint(nodes, size=walks).tolist()]


def _pecanpy_walker(matrix: str, weighted: bool, length: int) -> Walker:
    """SparseOTF, its mode for graphs whose second-order tables would not fit in memory."""
    from numba_progress import ProgressBar
    from pecanpy.pecanpy import SparseOTF

    graph, compiled = SparseOTF(), {}
    graph.read_npz(matrix, weighted, implicit_ids=True)
    has_links = graph.get_has_nbrs()

    def walk(p: float, q: float, walks: int) -> Any:
        if (p, q) not in compiled:
            graph.p, graph.q = p, q
            compiled[p, q] = graph.get_move_forward()
        starts = np.random.randint(graph.num_nodes, size=walks).astype(np.uint32)
        with ProgressBar(total=walks, disable=True, update_interval=0.001) as bar:
            paths = graph._random_walks(walks, length - 1, None, starts, has_links, compiled[p, q], bar)
        return paths[:, :-1]  # the last column holds the length

    return walk


def time_walks(walk: Walker, p: float, q: float, seconds: float) -> tuple[float, float]:
    """Steps per CPU second once compiled, in a run of about `seconds`; and the share that turn back."""
    walk(p, q, 1)

    def run(count: int) -> tuple[float, Any]:
        started = time.process_time()
        walks = walk(p, q, count)
        return time.process_time() - started, walks

    count = 32
    while run(count)[0] < seconds:
        count *= 2
    spent, walks = run(count)
    walks = np.asarray(walks)
    return walks[:, 1:].size / spent, float((walks[:, 2:] == walks[:, :-2]).mean())


def walk_rates(
    peer: str, edges: str, matrix: str, length: int, biases: list[list[float]], seconds: float
) -> list[tuple[float, float]]:
    if peer == "ensmallen":
        walk = _ensmallen_walker(edges, length)
    elif peer == "fastnode2vec":
        walk = _fastnode2vec_walker(np.load(matrix), _is_weighted(edges), length)
    else:
        walk = _pecanpy_walker(matrix, _is_weighted(edges), length)
    return [time_walks(walk, p, q, seconds) for p, q in biases]


def train_gensim(corpus: str, nodes: int, size: int, window: int, threads: int, output: str) -> float:
    """Seconds for one epoch over a file of walks, which is gensim's fastest way. Every node has a vector."""
    from gensim.models import Word2Vec

    tokens = np.fromfile(corpus, np.int32, sep=" ")
    model = Word2Vec(vector_size=size, window=window, sg=1, min_count=1, workers=threads)
    counts = np.maximum(np.bincount(tokens, minlength=nodes), 1)
    model.build_vocab_from_freq({str(node): count for node, count in enumerate(counts.tolist())})
    started = time.perf_counter()
    model.train(corpus_file=corpus, total_words=len(tokens), epochs=1)
    spent = time.perf_counter() - started
    _save_by_node(model.wv.index_to_key, model.wv.vectors, output)
    return spent


def _save_by_node(names: Any, vectors: Any, output: str) -> None:
    np.save(output, vectors[np.argsort(np.array(names, int))])


def embed(
    peer: str,
    edges: str,
    output: str,
    threads: int,
    walks: int,
    length: int,
    size: int,
    window: int,
    p: float,
) -> None:
    """From an edge list to saved vectors in one epoch, as each tool's own manual does it."""
    weighted = _is_weighted(edges)
    if peer == "ensmallen":
        from ensmallen import models

        graph = _ensmallen_graph(edges)
        graph.enable()
        model = models.SkipGram(
            embedding_size=size,
            window_size=window,
            walk_length=length,
            iterations=walks,
            return_weight=1 / p,
            explore_weight=1.0,
            number_of_negative_samples=5,
            epochs=1,
            verbose=False,
        )
        _save_by_node(graph.get_node_names(), model.fit_transform(graph)[0], output)
    elif peer == "fastnode2vec":
        from fastnode2vec import Graph, Node2Vec

        with Path(edges).open() as lines:
            rows = ((a, b, *map(float, weight)) for a, b, *weight in map(str.split, lines))
            graph = Graph(rows, directed=False, weighted=weighted, verbose=False)
        model = Node2Vec(graph, dim=size, walk_length=length, window=window, p=p, workers=threads)
        model.train(epochs=walks, verbose=False)  # its epoch is one walk from each node
        _save_by_node(model.wv.index_to_key, model.wv.vectors, output)
    else:
        from pecanpy import pecanpy

        first_order = pecanpy.PreCompFirstOrder if weighted else pecanpy.FirstOrderUnweighted
        graph = (first_order if p == 1 else pecanpy.SparseOTF)(p=p, workers=threads)
        graph.read_edg(edges, weighted, directed=False)
        _save_by_node(graph.nodes, graph.embed(size, walks, length, window), output)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
