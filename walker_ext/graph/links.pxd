from libc.stdint cimport int32_t

from walker_ext.graph.decay cimport row_value
from walker_ext.state.heap cimport links_of, slots_of
from walker_ext.simd cimport prefetch_bytes
from walker_ext.state.tables cimport *


cdef enum:
    MAX_LINKS = 1024
    ROW_AHEAD = 1024  # bytes of a row that are prefetched: all its slots, and all of a short one
    PRIOR_MASS = 10  # added to a row's total, so that one link in an empty row is not a certainty


ctypedef struct Blend:  # how to read one video's row, by scale
    float value[SCALES]  # turns a stored count into a present one
    float mass[SCALES]  # the row's present total, over channels as weighted
    Link mix  # the product of a link with this, summed over a scale's channels, is its part of that total


cdef inline float channel_weight(int channel) noexcept nogil:
    return 1 if channel == FORWARD else 0.3 if channel == REVERSE_SKIP else 0.5


cdef inline Blend blend_of(const State* s, const Video* video, const Moment* now) noexcept nogil:
    cdef const float* counts = <const float*>links_of(s, video)
    cdef float sums[SCALES * CHANNELS]
    cdef Blend blend
    cdef Py_ssize_t i, k, scale, channel
    for k in range(SCALES * CHANNELS):
        sums[k] = 0
    for i in range(video.rows[<int>LINKS].length):
        for k in range(SCALES * CHANNELS):
            sums[k] += counts[i * SCALES * CHANNELS + k]
    row_value(s, video, now, blend.value)
    for scale in range(SCALES):
        blend.mass[scale] = 0
        for channel in range(CHANNELS):
            blend.mass[scale] += (
                sums[scale * CHANNELS + channel] * blend.value[scale] * channel_weight(channel))
        for channel in range(CHANNELS):
            blend.mix.count[scale][channel] = (
                blend.value[scale] * channel_weight(channel) / (blend.mass[scale] + <float>PRIOR_MASS))
    return blend


cdef inline float mix_at(const Blend* blend, const Link* link, int scale) noexcept nogil:
    cdef const float* a = blend.mix.count[scale]
    cdef const float* b = link.count[scale]
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


cdef inline float mean_mix(const Blend* blend, const Link* link) noexcept nogil:
    return (mix_at(blend, link, 0) + mix_at(blend, link, 1) + mix_at(blend, link, 2)) / SCALES


cdef inline float onward_at(const Blend* blend, const Link* link, int scale) noexcept nogil:
    """The part of a link's mix that says that its target comes later."""
    return (blend.mix.count[scale][FORWARD] * link.count[scale][FORWARD]
            + blend.mix.count[scale][SKIP] * link.count[scale][SKIP] / 2)


cdef inline float onward_mix(const Blend* blend, const Link* link) noexcept nogil:
    return (onward_at(blend, link, 0) + onward_at(blend, link, 1) + onward_at(blend, link, 2)) / SCALES


cdef inline float keep_direction(float onward, float other, float best_onward) noexcept nogil:
    """Add the other evidence, but never so much that it could reverse the order of a series.

    Far more viewers come from episode 1 than go on to episode 3, and episode 1 is the more popular too.
    """
    cdef float cap = (onward + best_onward) * <float>0.25 if best_onward > 0 else <float>1
    other = max(other, <float>0)
    return onward + other * cap / (other + cap)


cdef inline void mix_row(const State* s, const Video* video, const Blend* blend, float* out) noexcept nogil:
    """Each link's part of its row, as a mean over the scales."""
    cdef const Link* links = links_of(s, video)
    cdef Blend own = blend[0]  # a copy that `out` cannot alias
    cdef Py_ssize_t i
    for i in range(video.rows[<int>LINKS].length):
        out[i] = mean_mix(&own, links + i)


cdef inline void prefetch_links(const State* s, const Video* video) noexcept nogil:
    """The start of the row, and where a link would be added."""
    cdef const char* start = <const char*>slots_of(s, video.rows[<int>LINKS])
    cdef const char* end = <const char*>(links_of(s, video) + video.rows[<int>LINKS].length)
    prefetch_bytes(start, min(ROW_AHEAD, end - start))
    prefetch_bytes(end, 2 * sizeof(Link))


cdef inline void prefetch_coming(const State* s, const int32_t* videos, Py_ssize_t left) noexcept nogil:
    """For a loop that is at `videos[0]` and reads whole rows: the next row, and the record after that."""
    prefetch_bytes(s.videos + videos[min(2, left - 1)], sizeof(Video))
    prefetch_links(s, s.videos + videos[min(1, left - 1)])


cdef void count_edges(State* s, const Video* video, int sign) noexcept nogil
cdef void refill_choices(State* s, int32_t slot) noexcept nogil
