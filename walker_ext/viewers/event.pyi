from enum import IntEnum

import numpy as np

EVENT: np.dtype[np.void]

class EventType(IntEnum):
    PLAY_EVENT = 0
    LIKE_EVENT = 1
    DISLIKE_EVENT = 2
    FORGET_EVENT = 3
    IMPRESSION_EVENT = 4
    IDENTIFY_EVENT = 5
