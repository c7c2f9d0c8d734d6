"""The recipe of the tutorials: a scipy graph, plain walks, gensim updated online, cosine neighbours.

It is a yardstick, so it shares no code with the engine.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from stream_app.evaluation.models.published import Published
from stream_app.evaluation.protocols.plays import NONE, SITTING, Codes, Floats, Plays
from stream_app.progress import progress_bar

WALKS, WALK_LENGTH, DIMENSIONS, WINDOW, EPOCHS = 10, 10, 64, 5, 2

# A refresh costs about half a millisecond for each video that it touches, and sweeps the whole graph.
TICKS = (60, 300, 600, 1800, 3600, 21_600, *(days * 86_400 for days in (1, 2, 4, 7, 14, 30, 91, 365, 3650)))
LEAST_BUDGET = 12_000  # touched videos that any log may cost
BUDGET_PER_EVENT = 0.125  # and a long one
REFRESH_COST = 10  # of starting gensim's threads, in touched videos
MAX_REFRESHES = 1000


class Textbook:
    """Learns from each viewer's consecutive plays, with a model for each publisher."""

    def __init__(self, plays: Plays, max_gap: float = SITTING) -> None:
        trails = plays.trails(max_gap)
        at = np.flatnonzero(trails.depth > 0)
        publisher = plays.videos.publisher[plays.video[trails.rows[at]]]
        order = np.lexsort((trails.rows[at], publisher))
        at = at[order]
        self._publisher = publisher[order]
        self._links = plays.video[np.column_stack([trails.rows[at - 1], trails.rows[at]])]
        self._time = plays.time[trails.rows[at]]
        self._budget = max(LEAST_BUDGET, BUDGET_PER_EVENT * len(plays))

    def affordable_tick(self, wanted: float) -> float:
        """The shortest tick, from `wanted` up, whose cost stays in proportion to the log."""
        for tick in (wanted, *(tick for tick in TICKS if tick > wanted)):
            times, period = np.unique(self._time // tick, return_inverse=True)
            if len(times) > MAX_REFRESHES:
                continue
            touched = len(np.unique(self._links.astype(np.int64) * MAX_REFRESHES + period[:, None]))
            refreshes = len(np.unique(self._publisher.astype(np.int64) * MAX_REFRESHES + period))
            # A log of many videos or publishers pays for each once, whatever the tick.
            least = len(np.unique(self._links)) + REFRESH_COST * len(np.unique(self._publisher))
            if touched + REFRESH_COST * refreshes <= max(self._budget, 3 * least):
                break
        return float(tick)

    def publish(self, tick: float, half_life: float, k: int = 10, seed: int = 0) -> Iterator[Published]:
        """At the end of each tick, a list for every video that it touched. Times are in seconds."""
        random = np.random.default_rng(seed)
        with progress_bar("textbook", len(self._time), "links") as bar, _quiet_gensim():
            for rows in _runs(self._publisher):
                videos, links = np.unique(self._links[rows], return_inverse=True)
                model = _Model(videos, random)
                ends = (self._time[rows] // tick + 1) * tick
                for new in _runs(ends):
                    yield model.refresh(links[new], ends[new.start], half_life, k)
                    bar.update(new.stop - new.start)


class _Model:
    """One publisher's graph, vectors and index. Nodes are places in `videos`."""

    def __init__(self, videos: Codes, random: np.random.Generator) -> None:
        import hnswlib
        from gensim.models import Word2Vec

        self._videos, self._random, self._clock = videos, random, np.inf
        seed = int(random.integers(2**31))
        self._graph = sparse.csr_array((len(videos), len(videos)))
        self._word2vec = Word2Vec(
            vector_size=DIMENSIONS, window=WINDOW, sg=1, min_count=1, workers=1, seed=seed
        )
        self._index = hnswlib.Index("cosine", DIMENSIONS)
        self._index.init_index(len(videos), M=16, ef_construction=100, random_seed=seed)
        self._index.set_ef(64)
        self._index.set_num_threads(1)

    def refresh(self, links: np.ndarray, now: float, half_life: float, k: int) -> Published:
        fresh = sparse.csr_array((np.ones(len(links)), tuple(links.T)), shape=self._graph.shape)
        self._graph = self._graph * 0.5 ** (max(now - self._clock, 0) / half_life) + fresh
        self._clock = now

        touched = np.unique(links)
        walks = self._walk(self._random.permutation(np.repeat(touched, WALKS)))
        self._word2vec.build_vocab(walks, update=len(self._word2vec.wv) > 0)
        self._word2vec.train(walks, total_examples=len(walks), epochs=EPOCHS)

        vectors = self._word2vec.wv[list(map(str, touched.tolist()))]
        self._index.add_items(vectors, touched)
        nearest = self._nearest(vectors, min(k + 1, self._index.element_count))
        itself_last = np.argsort(nearest == touched[:, None], axis=1, kind="stable")
        neighbors = np.take_along_axis(nearest, itself_last, axis=1)[:, :-1]
        return Published(self._videos[touched], np.full(len(touched), now), self._videos[neighbors])

    def _nearest(self, vectors: np.ndarray, k: int) -> np.ndarray:
        try:
            return self._index.knn_query(vectors, k)[0].astype(np.intp)
        except RuntimeError:  # updates have cut some nodes off, and a small index no longer reaches k
            nodes = np.array(self._index.get_ids_list())
            return nodes[np.argsort(-vectors @ self._index.get_items(nodes).T, axis=1)[:, :k]]

    def _walk(self, starts: np.ndarray) -> list[list[str]]:
        """All walkers step together, each to a link drawn by its weight."""
        bounds, targets = self._graph.indptr, self._graph.indices
        mass = np.concatenate([[0], self._graph.data.cumsum()])
        paths = np.full((WALK_LENGTH, len(starts)), NONE)
        paths[0] = here = starts
        walkers = np.arange(len(starts))
        for step in paths[1:]:
            goes_on = bounds[here] < bounds[here + 1]
            walkers, first, last = walkers[goes_on], bounds[here[goes_on]], bounds[here[goes_on] + 1]
            drawn = mass[first] + self._random.random(len(walkers)) * (mass[last] - mass[first])
            step[walkers] = here = targets[(mass.searchsorted(drawn, "right") - 1).clip(first, last - 1)]
        return [[str(node) for node in path if node != NONE] for path in paths.T.tolist()]


def _runs(values: Codes | Floats) -> Iterator[slice]:
    """The stretches of equal values."""
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf)).tolist()
    return map(slice, starts, [*starts[1:], len(values)])


@contextmanager
def _quiet_gensim() -> Iterator[None]:
    """gensim warns at every online update that its learning rate went up again."""
    logger = logging.getLogger("gensim")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
