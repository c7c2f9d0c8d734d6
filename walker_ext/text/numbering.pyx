"""Numbers for the ids of a file, in order of first sight.

A dict waits for three cache misses an id, one after another, which is half the time of reading an edge list.
Here the ids lie packed together, and a batch's buckets are fetched ahead.
"""

import secrets

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, strcmp

from walker_ext.simd cimport prefetch, scramble

cdef enum:
    AHEAD = 16  # ids between asking memory for a bucket and using it

cdef uint64_t FNV_PRIME = 0x100000001B3
cdef uint64_t SALT = secrets.randbits(64)  # so that ids do not collide run after run; no result depends on it


cdef class IdNumbering:
    cdef uint64_t[::1] buckets  # 32 bits of hash above the number plus one; a power of two, at most half full
    cdef char[::1] text  # the ids by number, each with its NUL
    cdef int64_t[::1] starts  # of each id in `text`, and of the next
    cdef Py_ssize_t count

    def __init__(self):
        self.buckets, self.starts = np.zeros(1, np.uint64), np.zeros(1, np.int64)
        self.text = np.zeros(1, np.int8)

    def ids(self):
        return (&self.text[0])[: self.starts[self.count]].decode().split("\0")[: self.count]

    def number(self, ids):
        """The number of each id, as int32. No id may hold a NUL. O(characters)."""
        cdef bytes batch = "\0".join(ids).encode()
        cdef Py_ssize_t count = len(ids), i
        if batch.count(0) != max(count - 1, 0):
            raise ValueError("an id holds a NUL")
        self.reserve(self.count + count, self.starts[self.count] + len(batch) + 1)
        cdef uint32_t[::1] hashes = np.zeros(count + AHEAD, np.uint32)
        cdef int64_t[::1] starts = np.zeros(count + 1, np.int64)
        cdef int32_t[::1] numbers = np.empty(count, np.int32)
        cdef const char* text = batch
        for i in range(count):
            starts[i + 1] = starts[i] + hash_id(text + starts[i], &hashes[i])
        for i in range(count):
            prefetch(&self.buckets[hashes[i + AHEAD] & self.buckets.shape[0] - 1])
            numbers[i] = self.find_or_add(text + starts[i], starts[i + 1] - starts[i], hashes[i])
        return np.asarray(numbers)

    cdef int32_t find_or_add(self, const char* name, Py_ssize_t size, uint64_t hashed) noexcept:
        cdef uint64_t mask = self.buckets.shape[0] - 1, at = hashed & mask
        cdef int32_t number
        while self.buckets[at]:
            number = <uint32_t>self.buckets[at] - 1
            if self.buckets[at] >> 32 == hashed and not strcmp(&self.text[self.starts[number]], name):
                return number
            at = (at + 1) & mask
        memcpy(&self.text[self.starts[self.count]], name, size)
        self.count += 1
        self.starts[self.count] = self.starts[self.count - 1] + size
        self.buckets[at] = hashed << 32 | self.count
        return self.count - 1

    cdef void reserve(self, Py_ssize_t ids, Py_ssize_t characters) except *:
        if ids >= 2**31:
            raise MemoryError("too many different ids")
        if characters > self.text.shape[0]:
            self.text = np.pad(self.text, (0, characters))
        if 2 * ids <= self.buckets.shape[0]:
            return
        cdef uint64_t[::1] old = self.buckets
        cdef uint64_t mask = (1 << int(2 * ids).bit_length()) - 1, at
        cdef Py_ssize_t i
        self.buckets = np.zeros(mask + 1, np.uint64)
        self.starts = np.pad(self.starts, (0, mask // 2 + 2 - self.starts.shape[0]))
        for i in range(old.shape[0]):
            if old[i]:
                at = old[i] >> 32 & mask
                while self.buckets[at]:
                    at = (at + 1) & mask
                self.buckets[at] = old[i]


cdef inline Py_ssize_t hash_id(const char* name, uint32_t* hashed) noexcept:
    """FNV-1a, scrambled. Returns the id's size, with its NUL."""
    cdef uint64_t state = SALT
    cdef Py_ssize_t size = 0
    while name[size]:
        state = (state ^ <unsigned char>name[size]) * FNV_PRIME
        size += 1
    hashed[0] = scramble(state) >> 32
    return size + 1
