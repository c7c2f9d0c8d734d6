"""One publisher's HNSW index over output vectors, kept fresh within a budget."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_app.model.ids import Slots
from stream_app.model.state.memory import Array, Memory, reserve
from stream_app.model.threads import Threads
from walker_ext.state.blocks import HEAP_UNIT
from walker_ext.state.tables import PublisherRow

_LINKS = 16  # hnswlib's M
_BUILD_EFFORT = 64
_SEARCH_EFFORT = 80
_FIRST_CAPACITY = 1024
_RADIUS = 24  # above the length of any [output, bias] seen so far; a longer one is found a little less often
_DRIFT = 0.1  # a vector is moved when it is this far from the index's copy, relative to its length
_SEARCHES_PER_MOVE = 8  # moving costs as much as several searches
_LEAST_WORK = 8  # vectors looked at and moved in any tick with a search
_LEAST_SHARED = 32  # vectors; fewer are added before another thread starts


class Hnsw:
    """Finds the largest [input, 1] . [output, bias].

    One more coordinate puts every point on a sphere, where the nearest has the largest product (Bachrach et
    al. 2014). In hnswlib's own inner-product space, short vectors lose their links and cannot be found.

    hnswlib only marks what is deleted, so labels are our own and are reused: the index never outgrows
    the most videos that the publisher had at once.
    """

    def __init__(self, memory: Memory, publisher: int, seed: int, threads: Threads) -> None:
        import hnswlib

        self._memory = memory
        self._publisher = publisher
        self._threads = threads
        self._labels = memory.videos["label"]  # plus one; 0 if not in the index
        self._slots = reserve(len(memory.videos), np.int32)  # by label
        self._free: list[int] = []
        self._cursor = 0
        self._dimensions = memory.arrays["outputs"].shape[1]
        self._index = hnswlib.Index("l2", self._dimensions + 4)  # a multiple of 4 gets vector instructions
        self._index.init_index(_FIRST_CAPACITY, _LINKS, _BUILD_EFFORT, seed)
        self._index.set_ef(_SEARCH_EFFORT)

    def __len__(self) -> int:
        return self._index.element_count - len(self._free)

    def update(self, searched: Slots) -> None:
        """Look at these, and at others in turn: add the new ones, and move those that drifted most."""
        videos = np.unique(np.concatenate([searched, self._next_in_turn(len(searched) + _LEAST_WORK)]))
        known, new = videos[self._labels[videos] > 0], videos[self._labels[videos] == 0]
        drifted = self._most_drifted(known, len(searched) // _SEARCHES_PER_MOVE + _LEAST_WORK)
        self._give_labels(new)
        if len(due := np.concatenate([drifted, new])):
            threads = self._threads.count if len(due) >= _LEAST_SHARED else 1
            self._index.add_items(self._points(due), self._labels[due] - 1, threads)

    def candidates(self, sources: Slots, k: int) -> Slots:
        """[sources, some] of videos: the index's best k, and the trending pool. A source pads its own row.

        Trending videos are most often the answer, and their outputs move faster than the index can follow.
        """
        trending = self._memory.read_row(self._publisher, PublisherRow.TRENDING)
        found = self._query(sources, k)
        found = np.where(np.isin(found, trending), sources[:, None], found)
        return np.hstack([found, np.tile(trending, (len(sources), 1))])

    def _query(self, sources: Slots, k: int) -> Slots:
        queries = self._padded(self._memory.arrays["inputs"][sources], 1)
        k = min(k, len(self))
        while k:
            try:
                return self._slots[self._index.knn_query(queries, k, self._threads.count)[0]]
            except RuntimeError:  # fewer than k can be reached, which happens in a small index
                k -= 1 + k // 8
        return np.empty((len(sources), 0), np.int32)

    def remove(self, videos: Slots) -> None:
        labels = self._labels[videos]
        for label in (labels[labels > 0] - 1).tolist():
            self._index.mark_deleted(label)
            self._free.append(label)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        (parameters,) = self._index.__getstate__()
        arrays = {name: value for name, value in parameters.items() if isinstance(value, np.ndarray)}
        scalars = {name: value for name, value in parameters.items() if name not in arrays}
        arrays |= {"slots": self._slots[: self._index.element_count], "free": np.array(self._free, np.int32)}
        return {"hnswlib": scalars, "cursor": self._cursor}, arrays

    def restore(self, meta: dict[str, Any], arrays: Mapping[str, Array]) -> None:
        self._index = type(self._index)(params=meta["hnswlib"] | dict(arrays))
        self._slots[: len(arrays["slots"])] = arrays["slots"]
        self._free, self._cursor = arrays["free"].tolist(), meta["cursor"]

    def _next_in_turn(self, count: int) -> Slots:
        at, length = self._memory.publishers["rows"][self._publisher, PublisherRow.MEMBERS].tolist()
        members = np.ndarray(length, np.int32, self._memory.arrays["heap"], at * HEAP_UNIT)
        turns = (self._cursor + np.arange(min(count, length))) % length
        self._cursor = int(turns[-1]) + 1
        return members[turns]

    def _give_labels(self, new: Slots) -> None:
        reused = [self._free.pop() for _ in range(min(len(new), len(self._free)))]
        fresh = self._index.element_count + np.arange(len(new) - len(reused))
        labels = np.concatenate([np.array(reused, np.int64), fresh])
        if len(fresh) and fresh[-1] >= self._index.max_elements:
            self._index.resize_index(int(fresh[-1]) * 5 // 4 + 1)
        self._labels[new], self._slots[labels] = labels + 1, new

    def _most_drifted(self, videos: Slots, count: int) -> Slots:
        if not len(videos):
            return videos
        live, held = self._points(videos), self._index.get_items(self._labels[videos] - 1)
        live, held = live[:, : self._dimensions + 1], held[:, : self._dimensions + 1]
        drift = np.linalg.norm(live - held, axis=1) - _DRIFT * np.linalg.norm(live, axis=1)
        worst = np.argsort(-drift, kind="stable")[:count]
        return videos[worst[drift[worst] > 0]]

    def _points(self, videos: Slots) -> Array:
        points = self._padded(self._memory.arrays["outputs"][videos], self._memory.arrays["biases"][videos])
        points[:, -1] = np.sqrt(np.maximum(_RADIUS**2 - np.vecdot(points, points), 0))
        return points

    def _padded(self, vectors: Array, last: Array | float) -> Array:
        points = np.zeros((len(vectors), self._index.dim), np.float32)
        points[:, : self._dimensions], points[:, self._dimensions] = vectors, last
        return points
