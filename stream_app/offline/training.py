"""Word2Vec over a corpus, by our kernel, into a gensim model."""

import logging
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.offline.corpora import Corpus, Walks
from stream_app.offline.graphs import read_graph
from stream_app.offline.models import (
    FIRST_RATE,
    LAST_RATE,
    EmbeddingTables,
    keep_chances,
    load_model,
    negative_shares,
)
from stream_app.optional import require_gensim
from stream_app.progress import progress_bar
from walker_ext.embeddings import word2vec

if TYPE_CHECKING:
    from gensim.models import Word2Vec

EMBEDDING_SIZE = 200  # jwalk's
MAX_EMBEDDING_SIZE = 4096
MAX_WINDOW = 10_000
NEGATIVE_CELLS = 16  # of the table of negatives, per token
USUAL_RUN = 3  # times the tokens that a corpus needs; such a run starts at word2vec's rate
LONG_RUN = 5  # likewise; a longer one draws more negatives
FEW_NEGATIVES = 12  # that a step's tokens share; fewer cost quality
STEADY_PUSH = 0.5  # most rate times contexts of a token; at twice this, SGD can diverge
CACHED_BYTES = 1 << 21  # of output vectors: about what stays in one core's cache
QUEUED_CHUNKS = 4096  # at a time, so that a long run needs no more memory than a short one

log = logging.getLogger(__name__)


class _Plan(NamedTuple):
    epochs: int
    window: int
    negatives: int
    first_rate: float
    usual_runs: int  # that this one is as long as


def embed(
    graph: Any, *, num_walks: int = 1, walk_length: int = 10, p: float = 1.0, q: float = 1.0, **training: Any
) -> "Word2Vec":
    """DeepWalk or node2vec on anything that `read_graph` takes. The other arguments are those of `train`."""
    return train(Walks(read_graph(graph), num_walks, walk_length, p, q), **training)


def train(
    corpus: Corpus,
    *,
    embedding_size: int | None = None,
    window_size: int = 5,
    epochs: int | None = None,
    workers: int | None = None,
    seed: int = 0,
    model: "Word2Vec | str | Path | None" = None,
) -> "Word2Vec":
    """A gensim model with a vector for each label. With one worker, a seed always gives the same vectors.

    `model` is where to go on from. It is left as it is, and all its keys are in the result.
    """
    require_gensim("training embeddings from a file")
    workers = _available_cores() if workers is None else workers
    epochs = corpus.epochs if epochs is None else epochs
    if not 1 <= window_size <= MAX_WINDOW or min(epochs, workers) < 1 or seed < 0:
        raise CowatchError(
            f"the window is 1 to {MAX_WINDOW}, epochs and workers 1 or more, the seed 0 or more"
        )
    earlier = load_model(model) if isinstance(model, str | Path) else model
    random = np.random.default_rng(seed)
    weights = EmbeddingTables.start(corpus.labels, _size(embedding_size, earlier), random, earlier)
    counts = np.zeros(len(weights.keys), np.int64)
    counts[: len(corpus.labels)] = corpus.counts(random)
    weights.counts += counts
    plan = _plan(corpus, epochs, window_size, fresh=earlier is None)
    _descend(corpus, weights, counts, plan, workers, seed)
    return weights.to_gensim(
        corpus.sentences, window=window_size, epochs=epochs, workers=workers, seed=seed % 2**32
    )


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(asked: int | None, earlier: "Word2Vec | None") -> int:
    if earlier is not None:
        if asked not in (None, earlier.vector_size):
            log.warning("keeping the %d dimensions of the saved model, not %d", earlier.vector_size, asked)
        return earlier.vector_size
    if asked is not None and not 1 <= asked <= MAX_EMBEDDING_SIZE:
        raise CowatchError(f"the embedding size is 1 to {MAX_EMBEDDING_SIZE}")
    return asked or EMBEDDING_SIZE


def _plan(corpus: Corpus, epochs: int, window: int, fresh: bool) -> _Plan:
    """The rate goes with the inverse root of the run's length, as SGD's best rate does.

    At word2vec's fixed rate, a short run ends before the vectors have left their random start. A long one is
    held back by noise instead, so it also draws more negatives.
    """
    run = epochs * corpus.tokens / corpus.tokens_needed
    highest = STEADY_PUSH / (window + 1)
    if not fresh:  # long steps would scatter what an earlier model has learned
        highest = min(highest, FIRST_RATE)
    rate = max(min(FIRST_RATE * math.sqrt(USUAL_RUN / run), highest), FIRST_RATE / 2)
    negatives = min(math.ceil(FEW_NEGATIVES * math.sqrt(max(run / LONG_RUN, 1))), word2vec.MAX_NEGATIVES)
    return _Plan(epochs, window, negatives, rate, int(run / USUAL_RUN))


def _negative_table(counts: NDArray[np.int64]) -> NDArray[np.int32]:
    ends = negative_shares(counts, NEGATIVE_CELLS * len(counts))
    return np.arange(len(counts), dtype=np.int32).repeat(np.diff(ends, prepend=0))


def _spare_outputs(weights: EmbeddingTables, plan: _Plan, threads: int) -> list[NDArray[np.float32]]:
    """Most rows that a step writes are outputs, so threads would snatch a small model's from each other.

    They get copies instead, as far as each copy still has a usual run. The shared inputs keep those alike.
    """
    copies = min(threads, plan.usual_runs) if weights.outputs.nbytes <= CACHED_BYTES else 1
    return [weights.copy_outputs() for _ in range(copies - 1)]


def _descend(
    corpus: Corpus, weights: EmbeddingTables, counts: NDArray[np.int64], plan: _Plan, workers: int, seed: int
) -> None:
    negative_table, keep = _negative_table(counts), keep_chances(counts)
    steps, threads = plan.epochs * corpus.chunks, min(workers, _available_cores())
    spares = _spare_outputs(weights, plan, threads)
    copies, own = cycle([weights.outputs, *spares]), threading.local()

    def take_outputs() -> None:
        own.outputs = next(copies)

    def learn_chunk(step: int) -> int:
        random = np.random.default_rng([seed, step + 1])
        chunk = corpus.chunk(step % corpus.chunks, random)
        rate = plan.first_rate + (LAST_RATE - plan.first_rate) * (step + 0.5) / steps
        draws = random.bit_generator.random_raw()
        word2vec.train(
            weights.inputs,
            own.outputs,
            *chunk,
            negative_table,
            keep,
            plan.window,
            plan.negatives,
            rate,
            draws,
        )
        return len(chunk.tokens)

    with (
        ThreadPoolExecutor(threads, initializer=take_outputs) as pool,
        progress_bar("training", plan.epochs * corpus.tokens, "tokens") as bar,
    ):
        for first in range(0, steps, QUEUED_CHUNKS):
            for tokens in pool.map(learn_chunk, range(first, min(first + QUEUED_CHUNKS, steps))):
                bar.update(tokens)
    if spares:
        weights.outputs[:] = np.mean([weights.outputs, *spares], axis=0)
