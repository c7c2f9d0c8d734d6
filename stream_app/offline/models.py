"""Between the kernel's arrays and gensim's models and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.offline.files import replacing
from stream_app.optional import require_gensim

if TYPE_CHECKING:
    from gensim.models import KeyedVectors, Word2Vec

Format = Literal["gensim", "word2vec"]

# word2vec's settings, which are also gensim's defaults.
FIRST_RATE, LAST_RATE = 0.025, 0.0001
NEGATIVE_POWER = 0.75
SAMPLE = 1e-3
SPARED = 3  # times the mean share; SAMPLE alone would drop most of the tokens of a small graph

LINE = 16  # floats in a cache line, and in one of the kernel's vectors
BLOCK_ROWS = 4096  # moved at a time, so that no second copy of the vectors is ever made
PICKLE_PROTOCOL = 5  # the first that writes arrays without copying them


def negative_shares(counts: NDArray[np.int64], whole: int) -> NDArray[np.int64]:
    """Where each token's part of range(whole) ends, when negatives are drawn by a power of the counts."""
    mass = np.cumsum(counts**NEGATIVE_POWER)
    return np.rint(mass * (whole / mass[-1])).astype(np.int64)


def keep_chances(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """word2vec's thinning of frequent tokens."""
    rarity = _sample(counts) * counts.sum() / np.maximum(counts, 1)
    return np.minimum(np.sqrt(rarity) + rarity, 1).astype(np.float32)


def _sample(counts: NDArray[np.int64]) -> float:
    return max(SAMPLE, SPARED / (int(np.count_nonzero(counts)) + SPARED))


@dataclass
class EmbeddingTables:
    """Rows are padded with zeros, which training leaves zero, to whole cache lines."""

    keys: list[Any]
    size: int
    inputs: NDArray[np.float32]
    outputs: NDArray[np.float32]
    counts: NDArray[np.int64]

    @classmethod
    def start(
        cls, labels: Sequence[str], size: int, random: np.random.Generator, earlier: "Word2Vec | None"
    ) -> Self:
        """Rows for `labels` in order, and then for the earlier model's other keys."""
        known = [] if earlier is None else list(map(str, earlier.wv.index_to_key))
        keys = list(dict.fromkeys([*labels, *known])) if known else list(labels)
        inputs, outputs = _padded_zeros(len(keys), size), _padded_zeros(len(keys), size)
        random.random(out=inputs, dtype=np.float32)
        inputs -= 0.5
        inputs *= np.float32(2 / size) * (np.arange(inputs.shape[1]) < size)
        counts = np.zeros(len(keys), np.int64)
        if earlier is not None:
            row_of = {key: row for row, key in enumerate(keys)}
            rows = [row_of[key] for key in known]
            inputs[rows, :size] = earlier.wv.vectors
            outputs[rows, :size] = getattr(earlier, "syn1neg", 0)  # hierarchical softmax has none
            counts[rows] = earlier.wv.expandos["count"]
        return cls(keys, size, inputs, outputs, counts)

    def copy_outputs(self) -> NDArray[np.float32]:
        copy = _padded_zeros(len(self.keys), self.size)
        copy[:] = self.outputs
        return copy

    def to_gensim(self, sentences: int, **settings: int) -> "Word2Vec":
        """Hand the arrays over. `build_vocab` would take seconds, and twice the memory, to the same end."""
        from gensim.models import Word2Vec

        model = Word2Vec(vector_size=self.size, sg=1, min_count=1, sample=_sample(self.counts), **settings)
        thresholds = keep_chances(self.counts).astype(float) * (2**32 - 1)
        model.wv.index_to_key = self.keys
        model.wv.key_to_index = {key: row for row, key in enumerate(self.keys)}
        model.wv.vectors = _unpad(self.inputs, self.size)
        model.wv.expandos = {"count": self.counts, "sample_int": thresholds.astype(np.uint32)}
        model.syn1neg = _unpad(self.outputs, self.size)
        model.cum_table = negative_shares(self.counts, 2**31 - 1).astype(np.uint32)
        model.corpus_count, model.corpus_total_words = sentences, int(self.counts.sum())
        return model


def _padded_zeros(rows: int, size: int) -> NDArray[np.float32]:
    width = -(-size // LINE) * LINE
    memory = np.zeros(rows * width + LINE, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LINE
    return memory[first : first + rows * width].reshape(rows, width)


def _unpad(padded: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    if padded.shape[1] == size:
        return padded
    tight = padded.ravel()[: len(padded) * size].reshape(len(padded), size)
    for first in range(0, len(padded), BLOCK_ROWS):
        tight[first : first + BLOCK_ROWS] = padded[first : first + BLOCK_ROWS, :size]
    return tight


def check_format(keys: Sequence[str], format: Format) -> None:
    if format == "word2vec" and (spaced := next((key for key in keys if key.split() != [key]), None)):
        raise CowatchError(
            f"word2vec text cannot hold the id {spaced!r}, which has a space: use --format gensim"
        )


def save_model(model: "Word2Vec", path: str | Path, format: Format = "gensim") -> None:
    """As one file, compressed if its name ends in .gz or .bz2."""
    from gensim.utils import open as open_by_suffix

    check_format(model.wv.index_to_key, format)
    with replacing(path) as draft:
        if format == "word2vec":
            model.wv.save_word2vec_format(str(draft))
        else:
            with open_by_suffix(str(draft), "wb") as file:
                model.save(file, pickle_protocol=PICKLE_PROTOCOL)


def load_model(path: str | Path) -> "Word2Vec":
    """A gensim model is a pickle, which can run code: load only files that you trust."""
    model = _load(path)
    if not hasattr(model, "wv"):
        raise CowatchError(f"{path} holds only vectors: training goes on from a whole gensim Word2Vec model")
    return model


def load_vectors(path: str | Path) -> "KeyedVectors":
    """From a gensim model, which is a pickle that you must trust, or from word2vec text."""
    model = _load(path)
    return getattr(model, "wv", model)


def _load(path: str | Path) -> "Word2Vec | KeyedVectors":
    require_gensim("opening a model of `cowatch embed`")
    from gensim.models import KeyedVectors, Word2Vec
    from gensim.utils import SaveLoad
    from gensim.utils import open as open_by_suffix

    local = str(Path(path).resolve(strict=True))  # gensim would fetch a URL
    try:
        with open_by_suffix(local, "rb") as file:
            pickled = file.read(1) == b"\x80"
        model = SaveLoad.load(local) if pickled else KeyedVectors.load_word2vec_format(local)
    except Exception as error:  # a damaged pickle can raise anything
        raise CowatchError(f"{path} is neither a gensim model nor word2vec text: {error!s:.200}") from error
    if not isinstance(model, Word2Vec | KeyedVectors) or not len(getattr(model, "wv", model)):
        raise CowatchError(f"{path} holds no vectors")
    return model
