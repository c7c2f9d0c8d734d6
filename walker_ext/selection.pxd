"""The best few of some scores, with no branch that depends on them."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t

from walker_ext.state.heap cimport leading_zeros
from walker_ext.simd cimport LANES, float_bits


cdef enum:
    MAX_SCORES = 4096


cdef inline int32_t _count_above(const int32_t* keys, int32_t padded, int32_t bar) noexcept nogil:
    cdef int32_t i, count = 0
    for i in range(padded):
        count += keys[i] > bar
    return count


cdef inline int32_t _pad(int32_t* keys, int32_t n) noexcept nogil:
    cdef int32_t i
    for i in range(LANES):
        keys[n + i] = INT32_MIN
    return (n + LANES - 1) & -LANES


cdef inline int32_t _position_mask(int32_t n) noexcept nogil:
    return (1 << (32 - leading_zeros(n | 1))) - 1


cdef inline int32_t set_bar(const float* scores, int32_t n, int32_t least, int32_t most,
                            int32_t* keys) noexcept nogil:
    """Write a key for each of n scores, and return a bar that from `least` to `most` are above, or all are.

    A key is a distinct integer: the score with its last bits replaced by its position, so the earlier of two
    nearly equal scores wins. `keys` needs room for LANES more.
    """
    cdef int32_t i, bits, count, bar, low = INT32_MAX, high = INT32_MIN, mask = _position_mask(n)
    for i in range(n):
        bits = float_bits(scores[i])
        keys[i] = (bits ^ (bits >> 31 & INT32_MAX) | mask) - i
        low = min(low, keys[i])
        high = max(high, keys[i])
    cdef int32_t padded = _pad(keys, n)
    while n > most:
        bar = (<int64_t>low + high) >> 1
        count = _count_above(keys, padded, bar)
        if count < least:
            high = bar
        elif count > most:
            low = bar
        else:
            return bar
    return INT32_MIN


cdef inline int32_t select_best(const float* scores, int32_t n, int32_t k, int32_t* out) noexcept nogil:
    """Write the positions of the best k of n <= MAX_SCORES scores, best first, and return how many.

    Bisection finds a bar that about k pass; those are ranked by counting.
    """
    cdef int32_t keys[MAX_SCORES + LANES]
    cdef int32_t i, padded, rank, bar, count = 0, mask = _position_mask(n)
    if k <= 0:
        return 0
    bar = set_bar(scores, n, k, k + LANES // 2, keys)
    for i in range(n):
        keys[count] = keys[i]
        count += keys[i] > bar
    padded = _pad(keys, count)
    for i in range(count):
        rank = _count_above(keys, padded, keys[i])
        if rank < k:
            out[rank] = mask - (keys[i] & mask)
    return min(count, k)
