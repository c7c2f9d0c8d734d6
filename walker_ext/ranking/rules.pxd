from libc.stdint cimport int32_t, uint32_t, uint64_t

from walker_ext.state.tables cimport FACETS, State, Video


ctypedef struct Filter:  # what a request's rules allow, and ask for
    const uint64_t* allowed  # a bitmap over slots; NULL allows all
    uint32_t facets[FACETS]
    const int32_t* candidates  # the only videos to rank, if `candidate_count` is not -1
    int32_t candidate_count
    bint keeps_order  # candidates are scored by the order in which they are found, and not by the model
    bint newest  # they are found by `published_at`
    int32_t boosts
    bint has_caps
    void* owner  # the CompiledRules


cdef class CompiledRules:
    cdef Filter filter
    cdef void* rest  # C++, which the kernels that import this file need not know
    cdef object references


cdef inline bint has_slot(const uint64_t* bitmap, int32_t slot) noexcept nogil:
    return bitmap[slot >> 6] >> (slot & 63) & 1


cdef inline bint passes(const State* s, const Filter* rules, const Video* video) noexcept nogil:
    return rules.allowed == NULL or has_slot(rules.allowed, video - s.videos)


cdef void start_search(const Filter* rules, int32_t boost) noexcept nogil
cdef int32_t next_found(const Filter* rules) noexcept nogil
cdef float boost_of(const Filter* rules, int32_t slot) noexcept nogil
cdef void start_list(const Filter* rules) noexcept nogil
cdef bint fits_caps(const State* s, const Filter* rules, int32_t slot) noexcept nogil
cdef bint narrow_to_caps(const Filter* rules) noexcept nogil
