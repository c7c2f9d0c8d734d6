"""An event as the kernels read it. `stream_app/events/schema.py` says which field fills which member.

No snapshot holds an Event, but the repartition topic does.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from walker_ext.state.tables cimport FACETS


cpdef enum EventType:
    PLAY_EVENT = 0
    LIKE_EVENT
    DISLIKE_EVENT
    FORGET_EVENT
    IMPRESSION_EVENT
    IDENTIFY_EVENT


ctypedef struct Event:
    uint64_t viewer  # 0 for a placeholder
    uint64_t video  # 0 in an impression and an identify
    uint64_t previous  # in an identify, the viewer's earlier id; else 0
    double time
    int32_t publisher  # within the batch
    uint32_t play
    uint32_t facets[FACETS]
    float progress
    uint8_t autoplay
    uint8_t type  # an EventType
