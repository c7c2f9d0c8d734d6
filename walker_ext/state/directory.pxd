"""From a publisher and a hashed id to a slot: open addressing, shared by videos and viewers.

A bucket holds 32 bits of hash above the slot plus one, so a probe seldom touches another id's record.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from walker_ext.simd cimport scramble
from walker_ext.state.tables cimport Directory, Identity


cdef inline Identity* record(const Directory* d, int32_t slot) noexcept nogil:
    return <Identity*>(d.records + slot * d.stride)


cdef inline uint32_t hash_of(int32_t publisher, uint64_t key) noexcept nogil:
    return scramble(key + publisher) >> 32


cdef inline bint is_full(const Directory* d) noexcept nogil:
    return d.counts.used - d.counts.free >= d.counts.limit


cdef inline int32_t find(const Directory* d, int32_t publisher, uint64_t key) noexcept nogil:
    """The slot, or -1."""
    cdef uint32_t hashed = hash_of(publisher, key), i = hashed & d.counts.mask
    cdef int32_t slot
    cdef const Identity* held
    while d.buckets[i]:
        slot = <uint32_t>d.buckets[i] - 1
        held = record(d, slot)
        if d.buckets[i] >> 32 == hashed and held.key == key and held.publisher == publisher:
            return slot
        i = (i + 1) & d.counts.mask
    return -1


cdef inline void _place(Directory* d, int32_t slot) noexcept nogil:
    cdef uint32_t hashed = hash_of(record(d, slot).publisher, record(d, slot).key), i = hashed & d.counts.mask
    while d.buckets[i]:
        i = (i + 1) & d.counts.mask
    d.buckets[i] = <uint64_t>hashed << 32 | <uint32_t>(slot + 1)


cdef inline int32_t insert(Directory* d, int32_t publisher, uint64_t key) noexcept nogil:
    """A zeroed record for an id that has none. The directory must not be full."""
    cdef int32_t slot, other
    if 2 * <uint32_t>d.counts.used >= d.counts.mask:
        d.counts.mask = 2 * d.counts.mask + 1
        memset(d.buckets, 0, 8 * (<size_t>d.counts.mask + 1))
        for other in range(d.counts.used):
            if record(d, other).publisher >= 0:
                _place(d, other)
    if d.counts.free:
        d.counts.free -= 1
        slot = d.free[d.counts.free]
    else:
        slot = d.counts.used
        d.counts.used += 1
    record(d, slot).key = key
    record(d, slot).publisher = publisher
    _place(d, slot)
    return slot


cdef inline void remove(Directory* d, int32_t slot) noexcept nogil:
    """Later buckets of the run move up into the hole, so no tombstones pile up."""
    cdef uint32_t mask = d.counts.mask, i
    cdef uint32_t hole = hash_of(record(d, slot).publisher, record(d, slot).key) & mask
    while <int32_t>d.buckets[hole] != slot + 1:
        hole = (hole + 1) & mask
    i = (hole + 1) & mask
    while d.buckets[i]:
        if (i - <uint32_t>(d.buckets[i] >> 32)) & mask >= (i - hole) & mask:
            d.buckets[hole] = d.buckets[i]
            hole = i
        i = (i + 1) & mask
    d.buckets[hole] = 0
    memset(record(d, slot), 0, d.stride)
    record(d, slot).publisher = -1
    d.free[d.counts.free] = slot
    d.counts.free += 1
