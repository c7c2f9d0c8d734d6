"""Rows of varying length, on one heap. A row's block follows from its length, so a Span is all that it needs.

An element has a head and may have a tail. Heads come first in the block, so that slots can be scanned alone.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from walker_ext.simd cimport LANES
from walker_ext.state.tables cimport LINKS, Link, Span, State, Video


cdef extern from * nogil:
    int leading_zeros "__builtin_clz"(unsigned int value)

cdef enum:
    UNIT = 16  # bytes; with 32-bit offsets the heap can reach 64 GiB


cdef inline int _granularity(uint32_t units) noexcept nogil:
    return 0 if units <= 16 else 28 - leading_zeros(units - 1)


cdef inline uint32_t block_units(uint32_t length, size_t width) noexcept nogil:
    """Sizes go up in eight steps per doubling, which wastes a twentieth on average."""
    cdef uint32_t units = (length * width + UNIT - 1) // UNIT
    cdef int shift = _granularity(units)
    return (((units - 1) >> shift) + 1) << shift if units else 0


cdef inline uint32_t* _free_list(State* s, uint32_t units) noexcept nogil:
    cdef int shift = _granularity(units)
    return s.header.free_blocks + 8 * shift + (units >> shift)


cdef inline void* heads(const State* s, Span row) noexcept nogil:
    return s.heap + <size_t>row.at * UNIT


cdef inline int32_t* slots_of(const State* s, Span row) noexcept nogil:
    return <int32_t*>heads(s, row)


cdef inline void* tails(const State* s, Span row, size_t tail) noexcept nogil:
    """Every row with tails has heads of four bytes."""
    return slots_of(s, row) + <size_t>block_units(row.length, 4 + tail) * UNIT // (4 + tail)


cdef inline float* weights_of(const State* s, Span row) noexcept nogil:
    return <float*>tails(s, row, sizeof(float))


cdef inline Link* links_of(const State* s, const Video* video) noexcept nogil:
    return <Link*>tails(s, video.rows[<int>LINKS], sizeof(Link))


cdef inline uint32_t _allocate(State* s, uint32_t units) noexcept nogil:
    cdef uint32_t* first = _free_list(s, units)
    cdef uint32_t at = first[0]
    if at:
        first[0] = slots_of(s, Span(at, 0))[0]
        s.header.heap_free -= units
    else:
        at = s.header.heap_top
        s.header.heap_top += units
    return at


cdef inline void _release(State* s, Span row, uint32_t units) noexcept nogil:
    cdef uint32_t* first = _free_list(s, units)
    memset(heads(s, row), 0, <size_t>units * UNIT)  # what was erased must not reach a snapshot
    slots_of(s, row)[0] = first[0]
    first[0] = row.at
    s.header.heap_free += units


cdef inline void resize(State* s, Span* row, uint32_t length, size_t head, size_t tail) noexcept nogil:
    """Keeps the elements that fit; new ones are undefined. The row may move."""
    cdef uint32_t had = block_units(row.length, head + tail), needs = block_units(length, head + tail)
    cdef size_t kept = min(length, row.length)
    cdef Span moved = Span(row.at, length)
    if had != needs:
        moved.at = _allocate(s, needs) if needs else 0
        memcpy(heads(s, moved), heads(s, row[0]), kept * head)
        if tail:
            memcpy(tails(s, moved, tail), tails(s, row[0], tail), kept * tail)
        if had:
            _release(s, row[0], had)
    row[0] = moved


cdef inline void write_slots(State* s, Span* row, const int32_t* slots, uint32_t length) noexcept nogil:
    resize(s, row, length, 4, 0)
    memcpy(heads(s, row[0]), slots, 4 * length)


cdef inline int32_t position(const State* s, Span row, int32_t head) noexcept nogil:
    """Where `head` is in a row of distinct heads, or -1. It reads on to a whole number of vectors."""
    cdef const int32_t* slots = slots_of(s, row)
    cdef int32_t i, found = -1, length = row.length
    for i in range((length + LANES - 1) & -LANES):
        found += (i + 1) * ((slots[i] == head) & (i < length))
    return found
