from typing import Any

import numpy as np
from numpy.typing import NDArray

# A named tuple of `videos`, `start` and `stop`: query i has videos[start[i]:stop[i]].
_VideoRanges = tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]

def running_leaders(
    row_starts: NDArray[np.int64],
    cell_row: NDArray[np.int32],
    cell_video: NDArray[np.int32],
    cells: NDArray[np.int32],
    log_weights: NDArray[np.float64],
    query_rows: NDArray[np.int32],
    query_after: NDArray[np.int64],
    exclusions: _VideoRanges,
    video_count: int,
    k: int,
) -> NDArray[np.int32]:
    """The k heaviest videos of a row of a growing sparse table, at given points of its growth.

    Cells are in order of their rows. Addition i puts exp(log_weights[i]) in cell `cells[i]`. Query j reads
    row `query_rows[j]` after the first `query_after[j]` additions, which must not decrease, and skips its
    exclusions. Returns [queries, k], padded with -1. O((additions + queries) · k), and a scan of the row for
    a query that excludes over 50 of its leaders.
    """

def session_knn(
    sessions: Any,
    histories: _VideoRanges,
    query_viewer: NDArray[np.int32],
    query_after: NDArray[np.int64],
    exclusions: _VideoRanges,
    k: int,
    neighbors: int,
    decay: float,
    idf: bool,
) -> NDArray[np.int32]:
    """V-SKNN's best k for each history, from the first `query_after` plays of other viewers' sessions.

    A video that was last played n steps ago weighs n ** -decay. A session's similarity is the weight of the
    videos that it shares, over the root of its length. Each of the `neighbors` most similar sessions gives
    its videos that similarity, times the weight of the latest video shared. With `idf`, a score is multiplied
    by log(1 + the publisher's sessions / those that have the video).

    Candidates are the 500 latest sessions of each video, newest video first, up to 4,096 in all.
    `sessions` has the fields of the backtest's `Sessions`. Returns [queries, k], padded with -1.
    """

def fill_lists(lists: NDArray[np.int32], filler: NDArray[np.int32]) -> None:
    """Fill the -1s that end each list, in place, from its row of `filler`, less repeats."""
