from libc.stdint cimport int32_t

from walker_ext.state.tables cimport Play, State, Viewer
from walker_ext.viewers.event cimport Event


cdef Play* queue_play(State* s, int32_t video, double time) noexcept nogil
cdef void add_view(State* s, int32_t video, const Event* event) noexcept nogil
cdef void add_play(State* s, Viewer* viewer, int32_t video, const Event* event) noexcept nogil
