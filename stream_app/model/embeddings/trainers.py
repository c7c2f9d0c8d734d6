"""Online Word2Vec: two trainers that update the same vectors from the same walks."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_app.model.threads import Threads
from stream_app.optional import require_gensim
from walker_ext.embeddings.skipgram import train_online

Vectors = NDArray[np.float32]

SHARED_WALKS = 128  # fewer are done before another thread wakes
GENSIM_RATE = 0.15  # constant, as a stream has no end to decay towards
GENSIM_PAIRS = 5000  # gensim silently drops what a batch holds beyond 10,000 tokens
GENSIM_FLOOR = -4.0  # gensim skips a pair that scores under -6, so it could never take up such a new habit


class SkipGramWeights(NamedTuple):
    """By slot. A new video has a small random input, and zeros in the rest."""

    inputs: Vectors
    outputs: Vectors
    rates: Vectors  # [slots, 2]: the trainer's own state


class WalkBatch(NamedTuple):
    videos: NDArray[np.int32]  # [n, length] of slots, -1 after the end
    seeds: NDArray[np.uint64]  # [n]
    table: NDArray[np.int32]  # slots, from which negatives are drawn
    table_rows: NDArray[np.int64]  # [n, 2]: the start and length of a walk's publisher's part of `table`

    def only(self, chosen: slice | NDArray[np.intp]) -> "WalkBatch":
        return WalkBatch(self.videos[chosen], self.seeds[chosen], self.table, self.table_rows[chosen])


class Trainer(Protocol):
    def train(self, weights: SkipGramWeights, walks: WalkBatch) -> None:
        """Teach each video of each walk to predict the next few, in place.

        input(A) . output(B) + log(B's share of the table) tends to log P(B soon after A), where a video
        n steps on counts 1 / n**2.
        """


class KernelTrainer:
    """Our own kernel. With one thread, the result depends on the arguments alone."""

    def __init__(self, window: int, threads: Threads) -> None:
        self._window = window
        self._threads = threads

    def train(self, weights: SkipGramWeights, walks: WalkBatch) -> None:
        def train_part(part: slice, _: int) -> None:
            train_online(weights.inputs, weights.outputs, weights.rates, *walks.only(part), self._window)

        self._threads.share(len(walks.videos), train_part, SHARED_WALKS)


class GensimTrainer:
    """gensim's skip-gram, as a reference. It has one rate for all rows, and leaves `rates` alone.

    gensim's window is symmetric, so each (video, later video) pair is a sentence of two tokens: the first
    video as an input and the second as an output. An output token's own input vector is zero and locked,
    so the backward half of the sentence teaches nothing. The vocabulary is what one publisher's walks touch.
    """

    def __init__(self, window: int, threads: Threads) -> None:
        require_gensim('the setting `embeddings.trainer = "gensim"`')
        self._window = window
        self._threads = threads

    def train(self, weights: SkipGramWeights, walks: WalkBatch) -> None:
        if not len(walks.videos):
            return
        order = np.argsort(walks.table_rows[:, 0], kind="stable")
        changes = np.flatnonzero(np.diff(walks.table_rows[order], axis=0).any(axis=1)) + 1
        publishers = np.split(order, changes)

        def train_part(part: slice, _: int) -> None:
            for own in publishers[part]:
                self._train_publisher(weights, walks.only(own))

        self._threads.share(len(publishers), train_part, least=1)

    def _train_publisher(self, weights: SkipGramWeights, walks: WalkBatch) -> None:
        start, length = walks.table_rows[0]
        random = np.random.default_rng(walks.seeds)
        pairs = _forward_pairs(walks.videos, self._window, random)
        if len(pairs) and length:
            negatives = random.choice(walks.table[start : start + length], len(pairs))
            _train_pairs(weights.inputs, weights.outputs, pairs, negatives, int(random.integers(2**32)))


def _forward_pairs(walks: NDArray[np.int32], window: int, random: np.random.Generator) -> NDArray[np.int32]:
    """[n, 2]: each video with each of the `window` after it; one that is n steps on with chance 1 / n**2."""
    positions = np.arange(walks.shape[1])
    ahead = positions - positions[:, None]
    within = (ahead > 0) & (ahead <= window)
    pairs = walks[:, np.argwhere(within)]
    return pairs[(pairs[..., 1] >= 0) & (random.random(pairs.shape[:2]) * ahead[within] ** 2 < 1)]


def _train_pairs(
    inputs: Vectors, outputs: Vectors, pairs: NDArray[np.int32], negatives: NDArray[np.int32], seed: int
) -> None:
    from gensim.models.word2vec import Word2Vec, train_batch_sg

    sources, source_tokens = np.unique(pairs[:, 0], return_inverse=True)
    targets, target_tokens = np.unique(np.concatenate([pairs[:, 1], negatives]), return_inverse=True)
    target_tokens += len(sources)
    tokens, size = len(sources) + len(targets), inputs.shape[1]

    model = Word2Vec(vector_size=size, sg=1, window=1, negative=1, sample=0, seed=seed)
    model.running_training_loss = 0.0
    model.wv.key_to_index = {token: token for token in range(tokens)}
    model.wv.vectors = np.concatenate([inputs[sources], np.zeros((len(targets), size), np.float32)])
    model.wv.vectors_lockf = (np.arange(tokens) < len(sources)).astype(np.float32)
    model.syn1neg = np.concatenate([np.zeros((len(sources), size), np.float32), outputs[targets]])
    shares = np.bincount(target_tokens[len(pairs) :], minlength=tokens).cumsum() / len(negatives)
    model.cum_table = (shares * (2**31 - 1)).astype(np.uint32)

    lowest = np.full(len(sources), GENSIM_FLOOR, np.float32)
    np.minimum.at(lowest, source_tokens, np.vecdot(inputs[pairs[:, 0]], outputs[pairs[:, 1]]))
    model.wv.vectors[: len(sources)] *= (GENSIM_FLOOR / lowest)[:, None]

    sentences = np.column_stack([source_tokens, target_tokens[: len(pairs)]]).tolist()
    scratch = np.empty(size, np.float32)
    for first in range(0, len(sentences), GENSIM_PAIRS):
        train_batch_sg(model, sentences[first : first + GENSIM_PAIRS], GENSIM_RATE, scratch, False)
    inputs[sources] = model.wv.vectors[: len(sources)]
    outputs[targets] = model.syn1neg[len(sources) :]
