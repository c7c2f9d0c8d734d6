"""The directed, decaying graph of what is watched after what."""

import numpy as np
from numpy.typing import NDArray

from stream_app.model.ids import Slots
from stream_app.model.state.memory import Memory, reserve, slices
from stream_app.model.threads import Threads
from walker_ext.graph import counting
from walker_ext.graph import links as kernel
from walker_ext.state.tables import EPOCH_SECONDS, HALF_LIVES, SLOW_SCALE, VideoRow

CHANNELS = ("next", "before", "later", "earlier")  # of the target, seen from the row's video
_PLAYS_PER_SLICE = 8192
_ROWS_PER_SLICE = 1024
_SHARED_ROWS = 128  # fewer are done before another thread wakes


class LinkGraph:
    def __init__(self, memory: Memory, threads: Threads) -> None:
        self._memory = memory
        self._threads = threads
        most = len(memory.arrays["plays"]) * counting.PARTS_PER_PLAY
        self._parts, self._videos = reserve((most, 2), np.int32), reserve(most, np.int32)
        self._places = reserve(len(memory.videos), np.int32)

    def count(self) -> None:
        """Add the queued plays, and make the lists that they bear on due."""
        tables, lock = self._memory.tables, self._memory.lock
        for part in slices(tables.plays, _PLAYS_PER_SLICE):
            with lock:
                counting.count_for_publishers(tables, part.start, part.stop)
        parts = self._parts[: counting.group_by_video(tables, self._places, self._videos, self._parts)]
        for part in slices(len(parts), _PLAYS_PER_SLICE):
            with lock:
                counting.count_for_videos(tables, parts[part])
        counting.clear_plays(tables)

    def summarize(self, videos: Slots) -> None:
        """Note each one's strongest links, which walks and two-hop paths follow."""
        for part in slices(len(videos), _ROWS_PER_SLICE * self._threads.count):
            self._summarize(videos[part])

    def _summarize(self, videos: Slots) -> None:
        tables = self._memory.tables
        with self._memory.lock:
            kernel.size_summaries(tables, videos)
            self._threads.share(
                len(videos), lambda part, _: kernel.summarize(tables, videos[part]), _SHARED_ROWS
            )

    def views(self, videos: Slots) -> NDArray[np.float64]:
        """Plays at the longest half-life, as of the latest epoch among these videos."""
        tally = self._memory.videos["tally"]
        epochs = tally["epoch"][videos]
        half_lives = (epochs.max(initial=0) - epochs) * EPOCH_SECONDS / HALF_LIVES[SLOW_SCALE]
        return tally["views"][videos, SLOW_SCALE] * 0.5**half_lives

    def links(self, videos: Slots) -> tuple[NDArray[np.uint32], Slots, NDArray[np.float32]]:
        """Each row's length, and for each of their links its target and counts[half-life, channel]."""
        lengths = self._memory.row_lengths(videos, VideoRow.LINKS)
        targets = np.empty(lengths.sum(), np.int32)
        counts = np.empty((len(targets), len(HALF_LIVES), len(CHANNELS)), np.float32)
        kernel.export_links(self._memory.tables, videos, targets, counts)
        return lengths, targets, counts
