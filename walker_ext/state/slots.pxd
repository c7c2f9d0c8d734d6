from libc.stdint cimport int32_t, uint64_t

from walker_ext.state.tables cimport State


cdef int32_t add_video(State* s, int32_t publisher, uint64_t key) noexcept nogil
