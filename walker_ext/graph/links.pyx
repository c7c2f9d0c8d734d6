"""Reads the decayed graph: the strongest links, for walks and two-hop paths, and whole rows for export."""

from libc.stdint cimport int64_t, uint32_t

from walker_ext.graph.decay cimport moment_of, present_value
from walker_ext.state.heap cimport position, resize, slots_of, weights_of
from walker_ext.selection cimport select_best
from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport *
from walker_ext.embeddings.walks cimport Row, fill_choices


cdef float LEAST_WEIGHT = 1e-18  # the walker's weights must be above zero


cdef void count_edges(State* s, const Video* video, int sign) noexcept nogil:
    """Add a whole row to its publisher's totals, or take it out."""
    cdef Publisher* publisher = s.publishers + video.id.publisher
    cdef const Link* links = links_of(s, video)
    cdef uint32_t i
    publisher.entries += sign * <int64_t>video.rows[<int>LINKS].length
    for i in range(video.rows[<int>LINKS].length):
        publisher.edges += sign * (links[i].count[SLOW][FORWARD] > 0)


cdef inline void fill_walk_row(State* s, int32_t slot, const Blend* blend) noexcept nogil:
    """Make the walker's alias table for the TOP row. Walks may go backwards too, but mostly go on."""
    cdef const Video* video = s.videos + slot
    cdef Span top = video.rows[<int>TOP]
    cdef int32_t targets[WALKED]
    cdef float weights[WALKED]
    cdef float onward[WALKED]
    cdef int32_t scratch[2 * WALKED]
    cdef int32_t i, j, rank, at, n = min(top.length, WALKED) if s.dimensions else 0
    cdef float best = 0
    for i in range(n):
        at = position(s, video.rows[<int>LINKS], slots_of(s, top)[i])
        onward[i] = onward_mix(blend, links_of(s, video) + at) if at >= 0 else 0
        best = max(best, onward[i])
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += slots_of(s, top)[j] < slots_of(s, top)[i]
        targets[rank] = slots_of(s, top)[i]
        weights[rank] = keep_direction(onward[i], weights_of(s, top)[i] - onward[i], best) + LEAST_WEIGHT
    s.walk_rows[slot] = Row(<uint32_t>slot * WALKED, n)
    if n:
        fill_choices(s.walk_choices + <size_t>slot * WALKED, targets, weights, n, scratch)


cdef inline Blend present_blend(const State* s, const Video* video) noexcept nogil:
    cdef Moment now = moment_of(s.publishers[video.id.publisher].clock)
    return blend_of(s, video, &now)


cdef void refill_choices(State* s, int32_t slot) noexcept nogil:
    """After the TOP row has lost a video, or been renumbered."""
    cdef Blend blend = present_blend(s, s.videos + slot)
    fill_walk_row(s, slot, &blend)


cdef vectorized summarize_row(State* s, int32_t slot) noexcept nogil:
    cdef Video* video = s.videos + slot
    cdef Span top = video.rows[<int>TOP]
    cdef Blend blend = present_blend(s, video)
    cdef float mix[MAX_LINKS]
    cdef int32_t best[STRONGEST]
    cdef int32_t i
    mix_row(s, video, &blend, mix)
    for i in range(select_best(mix, video.rows[<int>LINKS].length, top.length, best)):
        slots_of(s, top)[i] = slots_of(s, video.rows[<int>LINKS])[best[i]]
        weights_of(s, top)[i] = mix[best[i]]
    fill_walk_row(s, slot, &blend)


def size_summaries(Tables tables, const int32_t[::1] videos):
    """Make room for `summarize`, which must follow before anything reads these rows."""
    cdef State* s = &tables.state
    cdef Video* video
    cdef Py_ssize_t i
    for i in range(videos.shape[0]):
        video = s.videos + videos[i]
        if video.id.flags & TOUCHED:
            resize(s, video.rows + <int>TOP, min(video.rows[<int>LINKS].length, STRONGEST), 4, 4)


def summarize(Tables tables, const int32_t[::1] videos):
    """Bring the strongest links of those that were touched up to date. Threads may do so at once."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    with nogil:
        for i in range(videos.shape[0]):
            prefetch_coming(s, &videos[i], videos.shape[0] - i)
            if s.videos[videos[i]].id.flags & TOUCHED:
                summarize_row(s, videos[i])


def export_links(Tables tables, const int32_t[::1] videos, int32_t[::1] targets, float[:, :, ::1] counts):
    """Write those videos' rows in a run: counts[entry, scale, channel] as of the publisher's clock."""
    cdef State* s = &tables.state
    cdef const Video* video
    cdef Moment now
    cdef float value[SCALES]
    cdef Py_ssize_t i, j, scale, channel, entry = 0
    for i in range(videos.shape[0]):
        video = s.videos + videos[i]
        now = moment_of(s.publishers[video.id.publisher].clock)
        present_value(s, video.tally.epoch, &now, value)
        for j in range(video.rows[<int>LINKS].length):
            targets[entry] = slots_of(s, video.rows[<int>LINKS])[j]
            for scale in range(SCALES):
                for channel in range(CHANNELS):
                    counts[entry, scale, channel] = links_of(s, video)[j].count[scale][channel] * value[scale]
            entry += 1
