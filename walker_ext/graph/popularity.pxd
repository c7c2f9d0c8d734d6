"""A video's part of its publisher's audience."""

from libc.stdint cimport int32_t

from walker_ext.graph.decay cimport fade_over, moment_of
from walker_ext.state.heap cimport resize, slots_of
from walker_ext.state.tables cimport *


cdef enum:
    PRIOR_VIEWS = 10  # added to a publisher's total, so that a few views are not a large share

ctypedef struct Totals:  # a publisher as of its clock
    Moment now
    float per_view[VIEW_SCALES]  # turn a count stored at the present epoch into a share
    float per_arrival[VIEW_SCALES]
    float per_trending_view[VIEW_SCALES]
    float least_established  # the part of a video's views that viewers with a reputation should make up


cdef inline float established_share(const Publisher* publisher, int scale) noexcept nogil:
    return publisher.established.views[scale] / (publisher.tally.views[scale] + PRIOR_VIEWS)


cdef inline Totals totals_of(const State* s, const Publisher* publisher) noexcept nogil:
    cdef Totals totals
    cdef const float* fade
    cdef double usual
    cdef int scale
    totals.now = moment_of(publisher.clock)
    fade = fade_over(s, totals.now.epoch - publisher.tally.epoch)
    for scale in range(VIEW_SCALES):
        totals.per_view[scale] = 1 / (
            publisher.tally.views[scale] * fade[scale] + PRIOR_VIEWS * totals.now.gain[scale])
        totals.per_arrival[scale] = 1 / (
            publisher.tally.arrivals[scale] * fade[scale] + PRIOR_VIEWS * totals.now.gain[scale])
    for scale in range(VIEW_SCALES):
        # A quiet hour counts as a quarter of the usual traffic, or a few views would be a trend.
        usual = (publisher.tally.views[FORTNIGHTLY] * fade[FORTNIGHTLY] / totals.now.gain[FORTNIGHTLY]
                 * min(half_life(scale) / half_life(FORTNIGHTLY), 1))
        totals.per_trending_view[scale] = min(totals.per_view[scale],
                                              4 / (usual * totals.now.gain[scale] + 1))
    totals.least_established = max(established_share(publisher, DAILY),
                                   established_share(publisher, FORTNIGHTLY)) / 4
    return totals


cdef inline float credibility(const State* s, const Totals* totals, const Video* video,
                              int scale) noexcept nogil:
    """The part of a video's views that count, from 0 to 1.

    Ids cost nothing to make up, but a past does. So a crowd with far fewer established viewers than the
    publisher usually has counts only up to the size at which that could be chance.
    """
    cdef float to_present = fade_over(s, totals.now.epoch - video.tally.epoch)[scale] / totals.now.gain[scale]
    cdef float views = <float>video.tally.views[scale] * to_present
    cdef float established = max(views - video.newcomers[scale] * to_present, <float>0)
    return min((established + <float>0.5) / (views * totals.least_established + <float>1e-9), <float>1)


cdef inline float popularity(const State* s, const Totals* totals, const Video* video) noexcept nogil:
    """The share of credible views, as a mean over the scales. At the short ones, one view is no trend."""
    cdef const float* fade = fade_over(s, totals.now.epoch - video.tally.epoch)
    cdef float share = 0, views
    cdef int scale
    for scale in range(VIEW_SCALES):
        views = <float>video.tally.views[scale] * fade[scale] * credibility(s, totals, video, scale)
        if scale in (FAST, HOURLY):
            views = max(views - totals.now.gain[scale], <float>0)
        share += views * totals.per_trending_view[scale]
    return min(share / VIEW_SCALES, <float>1)


cdef inline void enter_pool(State* s, int32_t slot) noexcept nogil:
    """Let a video compete for the trending pool at the next tick."""
    cdef Span* pool = s.publishers[s.videos[slot].id.publisher].rows + <int>TRENDING
    if not s.videos[slot].id.flags & POOLED:
        s.videos[slot].id.flags |= POOLED
        resize(s, pool, pool.length + 1, 4, 0)
        slots_of(s, pool[0])[pool.length - 1] = slot
