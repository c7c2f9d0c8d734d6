"""Who goes when a limit is reached."""

import numpy as np
from numpy.typing import NDArray

from stream_app.model.ids import Slots
from stream_app.model.state.memory import Array, Memory
from walker_ext.state.tables import EPOCH_SECONDS, HALF_LIVES, SLOW_SCALE, PublisherRow, ViewerRow

_PART = 16  # a sixteenth goes at once, so that the passes that find and unlink them are paid for by many


def surplus(held: int, limit: int) -> int:
    """How many should go, of `held`, to make room under `limit`."""
    return held - limit + max(1, limit // _PART)


def weakest_publishers(memory: Memory, slots: Slots, count: int) -> Slots:
    records = memory.publishers
    plays = records["events"][slots] + records["rows"][slots, PublisherRow.MEMBERS, 1]
    return slots[_least_worth(plays, records["clock"][slots], np.zeros_like(slots), count)]


def weakest_videos(memory: Memory, slots: Slots, count: int) -> Slots:
    """Those known only from the catalogue come first, so that a large one cannot push out what is watched."""
    videos = memory.videos
    owners, latest, tally = videos["id"]["publisher"][slots], videos["id"]["latest"][slots], videos["tally"]
    elapsed = np.maximum(memory.publishers["clock"][owners] - tally["epoch"][slots] * EPOCH_SECONDS, 0)
    views = tally["views"][slots, SLOW_SCALE] * np.exp2(-elapsed / HALF_LIVES[SLOW_SCALE])
    last_watched = np.where(videos["born"][slots] > 0, latest, -1 / (1 + latest))
    return slots[_least_worth(views, last_watched, owners, count)]


def weakest_viewers(memory: Memory, count: int) -> Slots:
    """Of a full table."""
    viewers = memory.used("viewers")
    plays = viewers["rows"][:, ViewerRow.VIEWER_HISTORY, 1]
    return _least_worth(plays, viewers["id"]["latest"], viewers["id"]["publisher"], count).astype(np.int32)


def _least_worth(plays: Array, latest: Array, owners: Slots, count: int) -> NDArray[np.intp]:
    """The positions of those with the fewest plays for their idleness, in ascending order. O(n log n).

    Idleness is a place in the order of last use, not a time. So a flood of new ids, however quick, competes
    with itself. It is the geometric mean of two places: among all, and
    among its own publisher's. The second spares a small publisher beside a large one.
    """
    if count >= len(plays):
        return np.arange(len(plays))
    order = np.argsort(-latest)
    among_all = np.argsort(owners[order], kind="stable")  # from here on by publisher, the last used first
    order, sizes = order[among_all], np.bincount(owners)
    among_own = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    worth = np.maximum(plays[order], 1) / np.sqrt((among_all + 1.0) * (among_own + 1.0))
    worth[among_all < min(count, len(plays) - count)] = np.inf  # so that a newcomer has time to gather plays
    return np.sort(order[np.argpartition(worth, count)[:count]])
