"""From a stream of published lists, the one that each case would have been served."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stream_app.evaluation.protocols.plays import NONE, Codes, Floats
from stream_app.evaluation.protocols.queries import Queries


@dataclass(frozen=True)
class Published:
    """Lists, in the order of their publication. A removal is an empty list."""

    video: Codes
    as_of: Floats
    neighbors: Codes  # [lists, places]


def serve(published: Iterable[Published], queries: Queries) -> Codes:
    """For each query, the newest list of its video whose `as_of` is not after its moment.

    Memory follows the queries: only the first query that a list reaches keeps it, until a newer one comes.
    """
    moments = np.unique(queries.moment)

    def key(video: Codes, time: Floats) -> np.ndarray:
        return video.astype(np.int64) * (len(moments) + 1) + np.searchsorted(moments, time)

    order = np.argsort(key(queries.video, queries.moment), kind="stable")
    videos = queries.video[order]
    keys = key(videos, queries.moment[order])
    as_of = np.full(len(queries), -np.inf)
    lists = np.full((len(queries), queries.depth), NONE, np.int32)

    for chunk in published:
        reached = np.searchsorted(keys, key(chunk.video, chunk.as_of))
        rows = np.flatnonzero(reached < len(queries))
        rows = rows[videos[reached[rows]] == chunk.video[rows]]
        rows = rows[chunk.as_of[rows] >= as_of[reached[rows]]]
        newest_first = rows[np.argsort(chunk.as_of[rows], kind="stable")][::-1]
        places, firsts = np.unique(reached[newest_first], return_index=True)
        rows = newest_first[firsts]
        neighbors = chunk.neighbors[rows, : queries.depth]
        as_of[places] = chunk.as_of[rows]
        lists[places] = NONE
        lists[places, : neighbors.shape[1]] = neighbors

    keeps_own = (as_of > -np.inf) | (np.diff(videos, prepend=NONE) != 0)
    holder = np.maximum.accumulate(np.arange(len(queries)) * keeps_own)
    return lists[holder[np.argsort(order)]]
