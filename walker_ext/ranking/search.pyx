# distutils: language = c++
"""Best-first search of the videos that pass a filter: the most popular, or the newest.

Each word of 64 slots has an upper bound, and is opened only when that beats all that is left, as in block-max
indexes (Ding and Suel 2011). Callers hold the model's lock: there is one search at a time.
"""

from libc.stdint cimport uint32_t
from libcpp.algorithm cimport make_heap, pop_heap, push_heap

from walker_ext.graph.popularity cimport popularity, totals_of
from walker_ext.simd cimport float_bits
from walker_ext.state.attributes cimport PUBLISHED_KEY, count_bits, lowest_bit
from walker_ext.state.heap cimport slots_of
from walker_ext.state.tables cimport MEMBERS, TRENDING, TRENDING_POOL, UNAVAILABLE, Span, State


cdef enum:
    FEW = 4  # videos of a word, whose own bounds are then read: the word's would mostly be another video's


cdef inline int32_t bound_of(const State* s, const Totals* totals, int32_t slot) noexcept nogil:
    if s.videos[slot].id.flags & UNAVAILABLE:
        return -1
    return max(float_bits(popularity(s, totals, s.videos + slot)), 0)


cdef inline int32_t highest(const int32_t* bounds, uint64_t bits) noexcept nogil:
    cdef int32_t best = -1
    while bits:
        best, bits = max(best, bounds[lowest_bit(bits)]), bits & bits - 1
    return best


cdef class PopularSearch:
    """A video's share of views falls until it is played again, so an old measure serves as an upper bound.

    A video that is played, added or made available enters the trending pool, where it is measured.
    """

    def __init__(self, AttributeIndex index):
        self.index = index

    def measure_pools(self, const int32_t[::1] publishers):
        """Before their trending pools are trimmed. A search measures the videos that stay."""
        cdef Py_ssize_t i
        for i in range(publishers.shape[0]):
            if self.index.tables.state.publishers[publishers[i]].rows[<int>TRENDING].length > TRENDING_POOL:
                self.measure_all(publishers[i], TRENDING)

    def measure_members(self, int32_t publisher):
        """For a publisher that was restored, or copied from another shard."""
        self.measure_all(publisher, MEMBERS)
        self.index.members(publisher)

    cdef void measure_all(self, int32_t publisher, int kind) noexcept nogil:
        cdef const State* s = &self.index.tables.state
        cdef Span row = s.publishers[publisher].rows[kind]
        cdef int32_t slot
        cdef uint32_t i
        self.peaks.resize(s.header.videos.used // 64 + 1)
        self.bounds.resize(64 * self.peaks.size())
        self.totals = totals_of(s, s.publishers + publisher)
        for i in range(row.length):
            slot = slots_of(s, row)[i]
            self.bounds[slot] = bound_of(s, &self.totals, slot)
            self.peaks[slot >> 6] = max(self.peaks[slot >> 6], self.bounds[slot])

    cdef void start(self, int32_t publisher, const uint64_t* allowed) noexcept nogil:
        """With no bitmap, all are allowed. O(words)."""
        cdef const vector[Word]* members = self.index.members(publisher)
        cdef Word word
        cdef int64_t bound
        cdef size_t i
        self.measure_all(publisher, TRENDING)
        self.left.clear()
        self.queue.clear()
        for i in range(members.size() if members else 0):
            word = members[0][i]
            if allowed:
                word.bits &= allowed[word.at]
            if not word.bits:
                continue
            bound = self.peaks[word.at]
            if count_bits(word.bits) <= FEW:
                bound = highest(&self.bounds[64 * word.at], word.bits)
            if bound >= 0:
                self.queue.push_back(bound << 32 | self.left.size())
                self.left.push_back(word)
        make_heap(self.queue.begin(), self.queue.end())

    cdef int32_t next(self) noexcept nogil:
        """The most popular available video that has not been given yet, or -1."""
        cdef int32_t* bounds
        cdef Word* word
        cdef int32_t best, peak, i
        cdef int64_t others
        cdef uint32_t place
        cdef uint64_t rest
        cdef bint is_next
        while not self.queue.empty():
            pop_heap(self.queue.begin(), self.queue.end())
            place = <uint32_t>self.queue.back()
            self.queue.pop_back()
            word = &self.left[place]
            bounds, rest = &self.bounds[64 * word.at], word.bits
            best = lowest_bit(rest)
            while rest:
                best = lowest_bit(rest) if bounds[lowest_bit(rest)] >= bounds[best] else best
                rest &= rest - 1
            is_next = self.queue.empty() or bounds[best] >= self.queue.front() >> 32
            if is_next:
                bounds[best] = bound_of(&self.index.tables.state, &self.totals, 64 * word.at + best)
                peak = -1
                for i in range(64):
                    peak = max(peak, bounds[i])
                self.peaks[word.at] = peak
                others = highest(bounds, word.bits & ~(1ULL << best))
                is_next = bounds[best] >= max(others, 0 if self.queue.empty() else self.queue.front() >> 32)
                if is_next:
                    word.bits &= ~(1ULL << best)
                else:
                    others = max(others, bounds[best])
            else:
                others = bounds[best]
            if others >= 0:
                self.queue.push_back(others << 32 | place)
                push_heap(self.queue.begin(), self.queue.end())
            if is_next:
                return 64 * word.at + best
        return -1


cdef class NewestSearch:
    """By `published_at`, which a video must have."""

    def __init__(self, AttributeIndex index):
        self.index = index

    cdef void start(self, int32_t publisher, const uint64_t* allowed, double now) noexcept nogil:
        """Leaves out what is published after `now`. O(words)."""
        cdef const vector[Block]* column = self.index.column(publisher, PUBLISHED_KEY)
        cdef int32_t i
        self.allowed, self.now, self.blocks = allowed, now, column.const_data() if column else NULL
        self.queue.clear()
        for i in range(<int32_t>column.size() if column else 0):
            if not allowed or self.blocks[i].bits & allowed[self.blocks[i].at]:
                self.queue.push_back(pair[double, int32_t](self.blocks[i].high, ~i))
        make_heap(self.queue.begin(), self.queue.end())

    cdef int32_t next(self) noexcept nogil:
        """The newest video that has not been given yet, or -1."""
        cdef const Block* block
        cdef uint64_t rest
        cdef int32_t entry
        cdef size_t i
        while not self.queue.empty():
            pop_heap(self.queue.begin(), self.queue.end())
            entry = self.queue.back().second
            self.queue.pop_back()
            if entry >= 0:
                return entry
            block = self.blocks + ~entry
            rest = block.bits
            for i in range(block.values.size()):
                if block.values[i] <= self.now and (
                        not self.allowed or self.allowed[block.at] & rest & -rest):
                    self.queue.push_back(
                        pair[double, int32_t](block.values[i], 64 * block.at + lowest_bit(rest)))
                    push_heap(self.queue.begin(), self.queue.end())
                rest &= rest - 1
        return -1
