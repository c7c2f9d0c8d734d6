from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from walker_ext.graph.popularity cimport Totals
from walker_ext.state.attributes cimport AttributeIndex, Block, Word


cdef class PopularSearch:
    cdef AttributeIndex index
    cdef vector[int32_t] bounds  # by slot: the bits of a float, which order as it does; -1 if unavailable
    cdef vector[int32_t] peaks  # by word: no less than any of its bounds
    cdef Totals totals
    cdef vector[Word] left  # of the search under way
    cdef vector[int64_t] queue  # a heap: a word's bound, then its place in `left`

    cdef void measure_all(self, int32_t publisher, int kind) noexcept nogil
    cdef void start(self, int32_t publisher, const uint64_t* allowed) noexcept nogil
    cdef int32_t next(self) noexcept nogil


cdef class NewestSearch:
    cdef AttributeIndex index
    cdef const uint64_t* allowed
    cdef const Block* blocks
    cdef double now
    cdef vector[pair[double, int32_t]] queue  # a heap: a time, with its slot or the complement of its block

    cdef void start(self, int32_t publisher, const uint64_t* allowed, double now) noexcept nogil
    cdef int32_t next(self) noexcept nogil
