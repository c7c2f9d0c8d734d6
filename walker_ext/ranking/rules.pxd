from libc.stdint cimport int32_t, uint32_t, uint64_t

from walker_ext.state.tables cimport FACETS, State, Video


ctypedef struct Filter:  # what a request allows. A published list has none, and leaves these to its reader
    uint64_t country
    uint32_t facets[FACETS]
    const uint64_t* tags
    int32_t tag_count
    const uint64_t* excluded_tags
    int32_t excluded_tag_count


cdef class CompiledRules:
    cdef Filter filter
    cdef object buffers


cdef bint passes(const State* s, const Filter* rules, const Video* video) noexcept nogil
