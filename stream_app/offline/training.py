"""Word2Vec over a corpus, by our kernel, into a gensim model."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.offline.corpora import Corpus, Walks
from stream_app.offline.graphs import read_graph
from stream_app.offline.models import FIRST_RATE, LAST_RATE, NOISE_POWER, Weights, keep_chances, load_model
from stream_app.progress import progress_bar
from walker_ext.skipgram import train_offline

if TYPE_CHECKING:
    from gensim.models import Word2Vec

EMBEDDING_SIZE = 200  # jwalk's
MAX_EMBEDDING_SIZE = 4096
MAX_WINDOW = 10_000
NOISE_CELLS = 16  # of the table of negatives, per token
LONG_RUN = 5  # times the tokens that settle a corpus
QUEUED_CHUNKS = 4096  # at a time, so that a long run needs no more memory than a short one

log = logging.getLogger(__name__)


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
    """Learn a vector for each of the corpus's labels. With one worker, a seed always gives the same ones.

    `model` is where to go on from. It is left as it is, and all its keys are in the result.
    """
    workers = available_cores() if workers is None else workers
    epochs = corpus.epochs if epochs is None else epochs
    if not 1 <= window_size <= MAX_WINDOW or min(epochs, workers) < 1 or seed < 0:
        raise CowatchError(
            f"the window is 1 to {MAX_WINDOW}, epochs and workers 1 or more, the seed 0 or more"
        )
    earlier = load_model(model) if isinstance(model, str | Path) else model
    random = np.random.default_rng(seed)
    weights = Weights.start(corpus.labels, _size(embedding_size, earlier), random, earlier)
    counts = np.zeros(len(weights.keys), np.int64)
    counts[: len(corpus.labels)] = corpus.counts(random)
    weights.counts += counts
    _descend(corpus, weights, counts, window_size, epochs, workers, seed)
    return weights.to_gensim(
        corpus.sentences, window=window_size, epochs=epochs, workers=workers, seed=seed % 2**32
    )


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(asked: int | None, earlier: "Word2Vec | None") -> int:
    if earlier is not None:
        if asked not in (None, earlier.vector_size):
            log.warning("keeping the %d dimensions of the saved model, not %d", earlier.vector_size, asked)
        return earlier.vector_size
    if asked is not None and not 1 <= asked <= MAX_EMBEDDING_SIZE:
        raise CowatchError(f"the embedding size is 1 to {MAX_EMBEDDING_SIZE}")
    return asked or EMBEDDING_SIZE


def noise_table(counts: NDArray[np.int64]) -> NDArray[np.int32]:
    """Each token, in proportion to a power of its count."""
    mass = np.cumsum(counts**NOISE_POWER)
    ends = np.rint(mass * (NOISE_CELLS * len(counts) / mass[-1])).astype(np.int64)
    return np.arange(len(counts), dtype=np.int32).repeat(np.diff(ends, prepend=0))


def _descend(
    corpus: Corpus,
    weights: Weights,
    counts: NDArray[np.int64],
    window: int,
    epochs: int,
    workers: int,
    seed: int,
) -> None:
    noise, keep = noise_table(counts), keep_chances(counts)
    steps = epochs * corpus.chunks
    # Shared negatives are noisier than gensim's. A long run can afford the smaller steps that even that out.
    rate = FIRST_RATE * np.clip(np.sqrt(LONG_RUN * corpus.settled / (epochs * corpus.tokens)), 0.5, 1)

    def learn(step: int) -> int:
        random = np.random.default_rng([seed, step + 1])
        tokens, offsets = corpus.chunk(step % corpus.chunks, random)
        seeds = random.bit_generator.random_raw(len(offsets) - 1)
        rates = (rate + (LAST_RATE - rate) * at / steps for at in (step, step + 1))
        train_offline(weights.inputs, weights.outputs, tokens, offsets, seeds, noise, keep, window, *rates)
        return len(tokens)

    with (
        ThreadPoolExecutor(min(workers, available_cores())) as pool,
        progress_bar("Training", epochs * corpus.tokens, "tokens") as bar,
    ):
        # The result needs gensim. Its import holds one core for half a second, while the others train.
        pool.submit(import_module, "gensim.models")
        for first in range(0, steps, QUEUED_CHUNKS):
            for tokens in pool.map(learn, range(first, min(first + QUEUED_CHUNKS, steps))):
                bar.update(tokens)
