from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

class Stop(IntEnum):
    DONE = ...
    NO_PUBLISHER = ...
    VIDEOS_FULL = ...
    VIEWERS_FULL = ...
    PLAYS_FULL = ...

def follow(
    tables: Tables,
    events: NDArray[np.void],
    publishers: NDArray[np.int32],
    impressions: tuple[NDArray[np.uint64], NDArray[np.int64]],
    born: NDArray[np.int32],
) -> tuple[int, Stop, int]: ...
