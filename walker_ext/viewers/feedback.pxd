from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t

from walker_ext.state.tables cimport State, Viewer
from walker_ext.viewers.event cimport Event


cdef enum:
    ANSWER_SPAN = 3600 * 1000  # milliseconds after a list was shown in which a play may have come from it


cdef inline float attention_at(int32_t place) noexcept nogil:
    """How much a list's nth place is looked at, beside the first."""
    return 1 / sqrtf(place)


cdef int32_t place_shown(const State* s, const Viewer* viewer, int32_t video, int64_t time) noexcept nogil
cdef void add_impression(State* s, Viewer* viewer, const uint64_t* videos, int64_t count,
                         double time) noexcept nogil
cdef void add_verdict(State* s, Viewer* viewer, int32_t video, const Event* event) noexcept nogil
cdef void forget_video(State* s, Viewer* viewer, int32_t video, double time) noexcept nogil
cdef void identify(State* s, Viewer* viewer, Viewer* previous) noexcept nogil
