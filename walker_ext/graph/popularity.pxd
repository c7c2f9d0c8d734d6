"""A video's part of its publisher's audience."""

from libc.stdint cimport int32_t

from walker_ext.graph.decay cimport fade_over, moment_of
from walker_ext.state.heap cimport resize, slots_of
from walker_ext.state.tables cimport POOLED, TRENDING, VIEW_SCALES, Moment, Publisher, Span, State, Tally


cdef enum:
    PRIOR_VIEWS = 10  # added to a publisher's total, so that one view in a quiet hour is not a trend


ctypedef struct Totals:  # a publisher as of its clock
    Moment now
    float per_view[VIEW_SCALES]  # turn a count stored at the present epoch into a share
    float per_arrival[VIEW_SCALES]


cdef inline Totals totals_of(const State* s, const Publisher* publisher) noexcept nogil:
    cdef Totals totals
    cdef const float* fade
    cdef int scale
    totals.now = moment_of(publisher.clock)
    fade = fade_over(s, totals.now.epoch - publisher.tally.epoch)
    for scale in range(VIEW_SCALES):
        totals.per_view[scale] = 1 / (
            publisher.tally.views[scale] * fade[scale] + PRIOR_VIEWS * totals.now.gain[scale])
        totals.per_arrival[scale] = 1 / (
            publisher.tally.arrivals[scale] * fade[scale] + PRIOR_VIEWS * totals.now.gain[scale])
    return totals


cdef inline float popularity(const State* s, const Totals* totals, const Tally* tally) noexcept nogil:
    """The share of views, as a mean over the scales."""
    cdef const float* fade = fade_over(s, totals.now.epoch - tally.epoch)
    cdef float share = 0
    cdef int scale
    for scale in range(VIEW_SCALES):
        share += <float>tally.views[scale] * fade[scale] * totals.per_view[scale]
    return share / VIEW_SCALES


cdef inline void enter_pool(State* s, int32_t slot) noexcept nogil:
    """Let a video compete for the trending pool at the next tick."""
    cdef Span* pool = s.publishers[s.videos[slot].id.publisher].rows + <int>TRENDING
    if not s.videos[slot].id.flags & POOLED:
        s.videos[slot].id.flags |= POOLED
        resize(s, pool, pool.length + 1, 4, 0)
        slots_of(s, pool[0])[pool.length - 1] = slot
