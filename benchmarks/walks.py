"""Walks on one thread, beside ensmallen, fastnode2vec and PecanPy.

Loading, building tables and compiling are left out for all. ensmallen's biased walks turn back at other rates
than node2vec's; the quality column shows it.
"""

import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchmarks._graph_peers import time_walks
from benchmarks._graphs import ask_peer, blogcatalog, communities, write_edges
from benchmarks.harness import Row, is_quick, report
from stream_app.offline import Graph
from walker_ext.embeddings.walks import build_bloom_filter, build_choices, walk

LENGTH = 40
BIASES = [(1.0, 1.0), (2.0, 1.0), (1.0, 0.5), (0.5, 2.0), (0.25, 4.0), (4.0, 0.25)]
# PecanPy weighs every link at every step whatever p and q are, and compiles anew for each pair.
PEERS = {"ensmallen": BIASES, "fastnode2vec": BIASES, "PecanPy": BIASES[1:2]}
TARGET = 5


def compare(name: str, links: csr_array, peers: dict[str, list[tuple[float, float]]]) -> Iterator[Row]:
    graph = Graph.of(links)
    random = np.random.default_rng(0)
    table = build_choices(graph.offsets, graph.targets, graph.weights.astype(np.float32))
    bloom = build_bloom_filter(*table)

    @lru_cache(maxsize=1)
    def space(count: int) -> NDArray[np.int32]:
        """The kernel writes into the caller's array, and the product's are small and reused."""
        return np.empty((count, LENGTH), np.int32)

    def our_walks(p: float, q: float, count: int) -> NDArray[np.int32]:
        out = space(count)
        starts = random.integers(links.shape[0], size=count, dtype=np.int32)
        walk(*table, starts, random.bit_generator.random_raw(count), out, p, q, bloom)
        return out

    theirs: dict[tuple[float, float], dict[str, tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        files = {"edges": write_edges(links, Path(folder, "edges.tsv")), "matrix": Path(folder, "graph.npz")}
        graph.save(files["matrix"])
        for peer, biases in peers.items():
            answers = ask_peer("walk_rates", peer=peer, length=LENGTH, biases=biases, seconds=0.15, **files)
            for bias, answer in zip(biases, answers, strict=True):
                theirs.setdefault(bias, {})[peer] = answer
    for (p, q), answers in theirs.items():
        rate, returns = time_walks(our_walks, p, q, 0.15)
        ratio = rate / max(other for other, _ in answers.values())
        yield Row(
            f"First-order walks, {name}" if p == q == 1 else f"Walks with p={p:g}, q={q:g}, {name}",
            f"{rate / 1e6:.0f}M steps/s",
            ", ".join(f"{peer} {other / 1e6:.2f}M" for peer, (other, _) in answers.items()),
            ratio,
            f"≥ {TARGET}×",
            ratio >= TARGET,
            f"{returns:.1%} of steps turn back; "
            + ", ".join(f"{peer} {back:.1%}" for peer, (_, back) in answers.items()),
        )


def main() -> None:
    if is_quick():
        rows = list(compare("5,000 nodes", communities(5000)[0], {"fastnode2vec": BIASES[:3]}))
    else:
        rows = [
            *compare("BlogCatalog", blogcatalog()[0], PEERS),
            *compare("1M nodes, weighted", communities(1_000_000)[0], PEERS),
        ]
    report("walks", rows)


if __name__ == "__main__":
    main()
