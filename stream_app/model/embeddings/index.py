"""Neighbours by embedding score: exact search for small publishers, HNSW for large ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_app.model.embeddings.hnsw import Hnsw
from stream_app.model.ids import Slots
from stream_app.model.state.memory import Array, Memory, Prefixed, slices
from stream_app.model.threads import Threads
from walker_ext.embeddings import nearest

_SLICE = 4096


class Indexes:
    """What a search finds is kept with the video, so ranking and requests never wait for an index."""

    def __init__(self, memory: Memory, longest_list: int, seed: int, threads: Threads) -> None:
        self._memory = memory
        self._width = max(longest_list, nearest.NEAR_WIDTH)
        self._seed = seed
        self._threads = threads
        self.approximate: dict[int, Hnsw] = {}  # by publisher
        self._searched: list[tuple[Hnsw, Slots]] = []  # in this tick

    def search(self, exactly: Slots, approximately: Slots) -> None:
        if len(exactly):
            self._keep_best(exactly, None)
        if not len(approximately):
            return
        owners = self._memory.videos["id"]["publisher"][approximately]
        for publisher in np.unique(owners).tolist():
            if publisher not in self.approximate:
                self.approximate[publisher] = Hnsw(self._memory, publisher, self._seed, self._threads)
            index, sources = self.approximate[publisher], approximately[owners == publisher]
            self._searched.append((index, sources))
            # Twice as many as are kept: the index holds old vectors, and the live ones have the last word.
            self._keep_best(
                sources, index.candidates(sources, 2 * nearest.width(self._memory.tables, publisher))
            )

    def refresh(self) -> None:
        """Update those that were searched, for the next tick's searches."""
        while self._searched:
            index, sources = self._searched.pop()
            index.update(sources)

    def remove(self, publisher: int, videos: Slots) -> None:
        if publisher in self.approximate:
            self.approximate[publisher].remove(videos)

    def drop(self, publisher: int) -> None:
        self.approximate.pop(publisher, None)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        meta: dict[str, Any] = {}
        arrays: dict[str, Array] = {}
        for publisher, index in self.approximate.items():
            meta[str(publisher)], own = index.state()
            arrays |= {f"{publisher}.{name}": array for name, array in own.items()}
        return meta, arrays

    def restore(self, meta: dict[str, Any], arrays: Mapping[str, Array]) -> None:
        for publisher, saved in meta.items():
            index = self.approximate[int(publisher)] = Hnsw(
                self._memory, int(publisher), self._seed, self._threads
            )
            index.restore(saved, Prefixed(arrays, f"{publisher}."))

    def _keep_best(self, sources: Slots, among: Slots | None) -> None:
        tables, found = self._memory.tables, np.empty((len(sources), self._width), np.int32)

        def search(part: slice, _: int) -> None:
            nearest.search(tables, sources[part], None if among is None else among[part], found[part])

        self._threads.share(len(sources), search)
        for part in slices(len(sources), _SLICE):
            with self._memory.lock:
                nearest.keep_near(tables, sources[part], found[part])
