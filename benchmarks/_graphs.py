"""Graphs, measures of quality and the way to the peers, for the benchmarks of walks and embeddings."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.sparse import csr_array, triu
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.harness import data_folder, peers_python

PEERS_SCRIPT = Path(__file__).with_name("_graph_peers.py")
THREAD_VARIABLES = ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Labelled = tuple[csr_array, NDArray[np.bool_]]  # links, and [nodes, groups]


def blogcatalog() -> Labelled:
    """The graph of the DeepWalk paper (Tang and Liu 2009)."""
    tables = loadmat(data_folder() / "blogcatalog" / "blogcatalog.mat")
    return csr_array(tables["network"], dtype=np.float32), tables["group"].toarray() > 0


def communities(nodes: int, groups: int = 20) -> Labelled:
    """An undirected weighted graph with hubs and about 11 links a node, most within the node's group."""
    random = np.random.default_rng(0)
    sources = np.arange(int(5.5 * nodes)) % nodes
    targets = (nodes * random.random(len(sources)) ** 2.5).astype(int)
    within = random.random(len(sources)) < 0.6
    targets[within] += sources[within] % groups - targets[within] % groups
    shuffled = random.permutation(nodes).astype(np.int32)
    ends = shuffled[np.array([sources, targets % nodes])[:, sources != targets]]
    weights = random.integers(1, 10, ends.shape[1]).astype(np.float32)
    links = csr_array((weights, tuple(ends)), shape=(nodes, nodes))
    return links + links.T, np.argsort(shuffled)[:, None] % groups == np.arange(groups)


def write_edges(links: csr_array, path: Path) -> Path:
    """Each undirected edge once, tab-separated, with no third column if every weight is 1."""
    edges = triu(links, format="coo")
    columns = [edges.row, edges.col] + [edges.data.astype(int)] * bool((edges.data != 1).any())
    pd.DataFrame(np.column_stack(columns)).to_csv(path, sep="\t", header=False, index=False)
    return path


def micro_f1(vectors: NDArray[np.float32], groups: NDArray[np.bool_], splits: int = 5) -> float:
    """As in the DeepWalk paper: half the nodes are labelled, and the others' numbers of groups are known."""
    scores = []
    for seed in range(splits):
        nodes = np.random.default_rng(seed).permutation(len(vectors))[:12_000]
        labelled, rest = np.array_split(nodes, 2)
        classifier = OneVsRestClassifier(LogisticRegression()).fit(vectors[labelled], groups[labelled])
        places = np.argsort(np.argsort(-classifier.decision_function(vectors[rest])))
        truth = groups[rest]
        scores.append((truth & (places < truth.sum(axis=1, keepdims=True))).sum() / truth.sum())
    return 100 * float(np.mean(scores))


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


@cache
def _python() -> str:
    # PecanPy does not import under NumPy 2.
    peers = "ensmallen", "fastnode2vec", "pecanpy", "gensim", "numpy<2"
    return peers_python(*peers, name="walkers")


def peer_command(job: str, **arguments: Any) -> list[str]:
    """Runs that function of _graph_peers.py."""
    return [_python(), "-P", str(PEERS_SCRIPT), job, json.dumps(arguments, default=str)]


def ask_peer(job: str, **arguments: Any) -> Any:
    """What that function of _graph_peers.py returns. It has one thread, but for those it starts itself."""
    environment = os.environ | thread_limits(1)
    answer = subprocess.run(
        peer_command(job, **arguments), env=environment, stdout=subprocess.PIPE, check=True
    )
    return json.loads(answer.stdout.splitlines()[-1])
