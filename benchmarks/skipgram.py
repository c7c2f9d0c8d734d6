"""Skip-gram beside gensim: one epoch on as many threads. Only our time includes making the walks."""

import tempfile
import time
from pathlib import Path

import gensim  # noqa: F401  (imported here, so that it is not timed)
import numpy as np
import pandas as pd

from benchmarks._graphs import Labelled, ask_peer, blogcatalog, communities, micro_f1
from benchmarks.harness import Row, is_quick, report
from stream_app.offline import Graph, Walks, train

THREADS = 2
TARGET = 10
F1_TOLERANCE = 0.5  # points; about the spread between seeds
BLOGCATALOG_F1 = 40.5  # the DeepWalk paper reports 41.0


def compare(
    name: str,
    graph: Labelled,
    *,
    walks: int,
    length: int,
    size: int,
    window: int,
    least_f1: float = 0,
    share: float = 1,
) -> Row:
    """gensim gets `share` of the walks. With less than all, only the rates can be compared."""
    links, groups = graph
    corpus = Walks(Graph.of(links), walks, length)
    started = time.perf_counter()
    model = train(corpus, embedding_size=size, window_size=window, epochs=1, workers=THREADS)
    rate = corpus.tokens / (time.perf_counter() - started)
    f1 = micro_f1(model.wv.vectors, groups)

    random = np.random.default_rng(0)
    sample = np.concatenate([corpus.walks(index, random) for index in range(round(share * corpus.chunks))])
    with tempfile.TemporaryDirectory() as folder:
        files = {"corpus": Path(folder, "walks.txt"), "output": Path(folder, "vectors.npy")}
        pd.DataFrame(sample).to_csv(files["corpus"], sep=" ", header=False, index=False)
        seconds = ask_peer(
            "train_gensim", nodes=len(groups), size=size, window=window, threads=THREADS, **files
        )
        if share == 1:
            their_f1 = micro_f1(np.load(files["output"]), groups)
            least_f1, theirs = max(least_f1, their_f1 - F1_TOLERANCE), f"gensim {their_f1:.1f}"
        else:
            theirs = f"gensim ran only {share:.0%} of the walks"
    ratio = rate * seconds / sample.size
    return Row(
        f"Skip-gram on {THREADS} threads, {name}: {walks} walks of {length}, "
        f"{size} dimensions, window {window}",
        f"{rate / 1e6:.2f}M tokens/s",
        f"gensim {sample.size / seconds / 1e6:.2f}M",
        ratio,
        f"≥ {TARGET}×",
        ratio >= TARGET and f1 >= least_f1,
        f"Micro-F1 {f1:.1f}; {theirs}",
    )


def main() -> None:
    rows = [compare("2,000 nodes", communities(2000), walks=10, length=40, size=64, window=5)]
    if not is_quick():
        rows += [
            compare(
                "BlogCatalog",
                blogcatalog(),
                walks=80,
                length=40,
                size=128,
                window=10,
                least_f1=BLOGCATALOG_F1,
            ),
            compare("30,000 nodes", communities(30_000), walks=5, length=30, size=100, window=5),
            compare("1M nodes", communities(1_000_000), walks=2, length=20, size=64, window=5, share=0.03),
        ]
    report("skipgram", rows)


if __name__ == "__main__":
    main()
