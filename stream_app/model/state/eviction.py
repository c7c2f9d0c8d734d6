"""Who goes when a limit is reached."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from stream_app.model.ids import Slots

_PART = 16  # a sixteenth goes at once, so that the passes that find and unlink them are paid for by many


def surplus(held: int, limit: int) -> int:
    """How many should go, of `held`, to make room under `limit`."""
    return held - limit + max(1, limit // _PART)


def idlest(slots: Slots, latest: NDArray[np.float64], count: int) -> Slots:
    return slots if count >= len(slots) else slots[np.argpartition(latest, count)[:count]]


def idlest_of_largest(owners: Slots, latest: NDArray[np.float64], count: int) -> list[tuple[int, Slots]]:
    """(publisher, slots) for at least `count` slots: the largest publishers are cut to one size.

    So one publisher's flood pushes out only its own. Both arrays are by slot; a free one has owner -1.
    """
    sizes = np.bincount(owners + 1)[1:]
    level = bisect_left(
        range(sizes.max() + 1), True, key=lambda size: np.maximum(sizes - size, 0).sum() < count
    )
    excess = np.maximum(sizes - max(level - 1, 0), 0)
    slots = np.flatnonzero(np.append(excess, 0)[owners]).astype(np.int32)
    slots = slots[np.argsort(owners[slots], kind="stable")]
    large = np.flatnonzero(excess)
    return [
        (publisher, idlest(own, latest[own], excess[publisher]))
        for publisher, own in zip(large.tolist(), np.split(slots, sizes[large].cumsum()[:-1]), strict=True)
    ]
