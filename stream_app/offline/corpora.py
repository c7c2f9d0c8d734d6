"""Sentences to learn from, made a chunk at a time so that they never all exist at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.offline.graphs import Graph
from walker_ext.embeddings.walks import OPEN_FILTER, build_bloom_filter, build_choices, walk

if TYPE_CHECKING:
    from stream_app.offline.likes import Likes

CHUNK_TOKENS = 1 << 15  # some 5 ms of training: little of it is Python, and threads end together
COUNTED_TOKENS = 40  # of walks per node, which tell well enough how often it is visited
COUNTED_WALKS = 20_000  # at least, as so few cost next to nothing
USUAL_EPOCHS = 5  # gensim's, and so jwalk's
MAX_EPOCHS = 200  # each costs a few Python calls, however short it is
FREE_TOKENS = 2_000_000  # trained in about the time that the command takes to start
TOKENS_PER_NODE = 200  # tokens of walks per node, by which its vector has found its neighbourhood
TOKENS_PER_ITEM = 4000  # likewise per item: a basket says far less about it than a walk does about a node
MAX_WALK_LENGTH = 1_000_000
MAX_BIAS = 1000.0  # of p and q, and of their inverses; the kernel's 24-bit draws resolve no more


class Sentences(NamedTuple):
    """Sentence i is tokens[offsets[i]:offsets[i + 1]], up to its first -1."""

    tokens: NDArray[np.int32]
    offsets: NDArray[np.int64]


class Corpus(Protocol):
    labels: Sequence[str]  # of the tokens
    sentences: int  # in an epoch
    tokens: int  # in an epoch, at most
    chunks: int  # in an epoch
    tokens_needed: int  # tokens after which the vectors have found their neighbourhoods
    epochs: int  # that suffice

    def chunk(self, index: int, random: np.random.Generator) -> Sentences: ...

    def counts(self, random: np.random.Generator) -> NDArray[np.int64]:
        """About how often each token comes in an epoch; at least once."""


def _epochs(wanted_tokens: int, tokens: int, free_tokens: int) -> int:
    """Enough for the wanted tokens, but more than usual only where they cost next to nothing."""
    return min(-(-wanted_tokens // tokens), max(USUAL_EPOCHS, min(free_tokens // tokens, MAX_EPOCHS)))


class Walks:
    """`num_walks` walks from every node: DeepWalk's if p and q are 1, and node2vec's otherwise."""

    def __init__(
        self, graph: Graph, num_walks: int = 1, walk_length: int = 10, p: float = 1.0, q: float = 1.0
    ) -> None:
        if num_walks < 1 or not 1 <= walk_length <= MAX_WALK_LENGTH:
            raise CowatchError(f"each node needs at least one walk, of 1 to {MAX_WALK_LENGTH:,} nodes")
        if not (1 / MAX_BIAS <= p <= MAX_BIAS and 1 / MAX_BIAS <= q <= MAX_BIAS):
            raise CowatchError(f"p and q must be between {1 / MAX_BIAS:g} and {MAX_BIAS:g}")
        self.labels = graph.labels
        self.sentences = len(graph.labels) * num_walks
        self.tokens = self.sentences * walk_length
        self.tokens_needed = TOKENS_PER_NODE * len(self.labels)
        self.epochs = _epochs(self.tokens_needed, self.tokens, FREE_TOKENS)
        self._length, self._p, self._q = walk_length, p, q
        self._per_chunk = max(1, CHUNK_TOKENS // walk_length)
        self.chunks = -(-self.sentences // self._per_chunk)
        # Edge lists are often sorted by community, and SGD would then learn one community at a time.
        self._starts = np.random.default_rng(0).permutation(len(graph.labels)).astype(np.int32)
        self._table = build_choices(graph.offsets, graph.targets, _within_float32(graph))
        self._bloom = OPEN_FILTER if q == 1 else build_bloom_filter(*self._table)

    def walks(self, index: int, random: np.random.Generator) -> NDArray[np.int32]:
        """[n, walk_length] positions in `labels`, with -1 after a dead end."""
        numbers = np.arange(index * self._per_chunk, min((index + 1) * self._per_chunk, self.sentences))
        out = np.empty((len(numbers), self._length), np.int32)
        starts = self._starts[numbers % len(self._starts)]
        seeds = random.bit_generator.random_raw(len(numbers))
        walk(*self._table, starts, seeds, out, self._p, self._q, self._bloom)
        return out

    def chunk(self, index: int, random: np.random.Generator) -> Sentences:
        walks = self.walks(index, random)
        return Sentences(walks.ravel(), np.arange(len(walks) + 1) * self._length)

    def counts(self, random: np.random.Generator) -> NDArray[np.int64]:
        visits = np.zeros(len(self.labels) + 1, np.int64)  # the last takes the -1s
        walks = max(-(-COUNTED_TOKENS // self._length) * len(self.labels), COUNTED_WALKS)
        sample = min(self.chunks, -(-walks // self._per_chunk))
        for index in range(sample):
            np.add.at(visits, self.walks(index, random).ravel(), 1)
        return (visits[:-1] * (self.chunks / sample)).astype(np.int64)

    def describe(self, seed: int = 0) -> str:
        """How many different nodes the walks of an epoch visit."""
        random = np.random.default_rng(seed)
        tally = np.zeros(self._length + 1, np.int64)
        for index in range(self.chunks):
            walks = np.sort(self.walks(index, random))
            np.add.at(tally, np.count_nonzero(np.diff(walks, prepend=-1), axis=1), 1)
        sizes = np.flatnonzero(tally)
        mean = np.average(sizes, weights=tally[sizes])
        figures = {"mean": mean, "std": np.average((sizes - mean) ** 2, weights=tally[sizes]) ** 0.5}
        for name, share in {"min": 0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "max": 1}.items():
            figures[name] = np.quantile(sizes, share, weights=tally[sizes], method="inverted_cdf")
        listing = ", ".join(f"{name} {round(float(figure), 2):g}" for name, figure in figures.items())
        return f"Unique nodes per walk, over {self.sentences:,} walks: {listing}"


def _within_float32(graph: Graph) -> NDArray[np.float32]:
    """Only a weight's part of its row matters, so each row's largest becomes 1."""
    degrees = np.diff(graph.offsets)
    largest = np.maximum.reduceat(graph.weights, graph.offsets[:-1][degrees > 0]).repeat(degrees[degrees > 0])
    return np.divide(graph.weights, largest, out=np.empty(len(largest), np.float32))


class Baskets:
    """item2vec (Barkan and Koenigstein 2016): each viewer's liked items, in a new order every epoch."""

    def __init__(self, likes: "Likes", min_count: int = 5) -> None:
        """Items that fewer than `min_count` viewers liked are left out."""
        matrix, ids = likes.matrix(min_count)
        self.labels: Sequence[str] = ids
        self._liked = matrix[np.random.default_rng(0).permutation(matrix.shape[0])]
        self.sentences, self.tokens = matrix.shape[0], matrix.nnz
        self.tokens_needed = TOKENS_PER_ITEM * len(self.labels)
        self.epochs = _epochs(self.tokens_needed, self.tokens, 2 * FREE_TOKENS)
        firsts = np.searchsorted(self._liked.indptr, np.arange(0, self.tokens, CHUNK_TOKENS))
        self._bounds = np.unique(np.append(firsts, self.sentences))
        self.chunks = len(self._bounds) - 1

    def chunk(self, index: int, random: np.random.Generator) -> Sentences:
        offsets = self._liked.indptr[self._bounds[index] : self._bounds[index + 1] + 1].astype(np.int64)
        tokens = self._liked.indices[offsets[0] : offsets[-1]].astype(np.int32)
        viewers = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        return Sentences(tokens[np.argsort(viewers + random.random(len(tokens)))], offsets - offsets[0])

    def counts(self, random: np.random.Generator) -> NDArray[np.int64]:
        return np.bincount(self._liked.indices, minlength=len(self.labels))
