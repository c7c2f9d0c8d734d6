"""The decayed graph: counting plays into rows of links, and each row's summary for walks."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from walker_ext.decay cimport fade_over, moment_of, present_value
from walker_ext.heap cimport position, resize, slots_of, weights_of
from walker_ext.popularity cimport enter_pool
from walker_ext.selection cimport select_best
from walker_ext.simd cimport LANES, below, prefetch, scramble, vectorized
from walker_ext.tables cimport *
from walker_ext.walks cimport Row, fill_choices


cdef enum:
    AUDIENCE_PER_VIDEO = 16
    AUDIENCE_PER_PUBLISHER = 256
    AUDIENCE_MEMORY = 16384  # a row of such counts is halved when one reaches this
    AHEAD = 2  # plays between the stages of prefetching

cdef float RESIDUE = 1e-4  # of a weight taken back: what is left below this is rounding
cdef float NEGLIGIBLE = 1e-18
cdef float NOTABLE_CHANGE = 0.1  # skip links alone make a list due when they reach this part of its views


cdef void count_edges(State* s, const Video* video, int sign) noexcept nogil:
    """Add a whole row to its publisher's totals, or take it out."""
    cdef Publisher* publisher = s.publishers + video.id.publisher
    cdef const Link* links = links_of(s, video)
    cdef uint32_t i
    publisher.entries += sign * <int64_t>video.rows[<int>LINKS].length
    for i in range(video.rows[<int>LINKS].length):
        publisher.edges += sign * (links[i].count[SLOW][FORWARD] > 0)


cdef inline void advance_tally(const State* s, Tally* tally, int64_t epoch) noexcept nogil:
    cdef const float* fade = fade_over(s, epoch - tally.epoch)
    cdef int scale
    for scale in range(VIEW_SCALES):
        tally.views[scale] *= fade[scale]
        tally.arrivals[scale] *= fade[scale]
    tally.epoch = max(tally.epoch, epoch)


cdef inline void advance_video(State* s, Video* video, int64_t epoch) noexcept nogil:
    cdef const float* fade = fade_over(s, epoch - video.tally.epoch)
    cdef float* counts = <float*>links_of(s, video)
    cdef float factor[SCALES * CHANNELS]
    cdef float floor[SCALES * CHANNELS]
    cdef float count
    cdef Py_ssize_t i, k
    for k in range(SCALES * CHANNELS):
        factor[k], floor[k] = fade[k // CHANNELS], 0 if k // CHANNELS == SLOW else NEGLIGIBLE
    for i in range(video.rows[<int>LINKS].length):
        for k in range(SCALES * CHANNELS):
            count = counts[i * SCALES * CHANNELS + k] * factor[k]
            counts[i * SCALES * CHANNELS + k] = count if count > floor[k] else 0
    video.repeats *= fade[SLOW]
    advance_tally(s, &video.tally, epoch)


cdef inline void touch(State* s, Video* video, double time, const Moment* moment) noexcept nogil:
    video.id.latest = max(video.id.latest, time)
    if video.tally.epoch < moment.epoch:
        advance_video(s, video, moment.epoch)


cdef inline double added(double count, double amount) noexcept nogil:
    return count + amount if count + amount > -RESIDUE * amount else 0


cdef inline void add_view(const State* s, Tally* tally, const Moment* moment, float weight,
                          float linked) noexcept nogil:
    cdef const float* fade = fade_over(s, tally.epoch - moment.epoch)
    cdef double amount
    cdef int scale
    for scale in range(VIEW_SCALES):
        amount = <double>weight * moment.gain[scale] * fade[scale]
        tally.views[scale] = added(tally.views[scale], amount)
        tally.arrivals[scale] = added(tally.arrivals[scale], amount * linked)


cdef inline void prune(State* s, Video* video, int32_t keep) noexcept nogil:
    """Keep the strongest links as of the row's own latest time, which no tick has a say in."""
    cdef Span* row = video.rows + <int>LINKS
    cdef Moment now = moment_of(video.id.latest)
    cdef Blend blend = blend_of(s, video, &now)
    cdef float mix[MAX_LINKS]
    cdef int32_t best[MAX_LINKS]
    cdef int32_t i, kept = 0
    mix_row(s, video, &blend, mix)
    for i in range(select_best(mix, row.length, keep, best)):
        mix[best[i]] = -1
    count_edges(s, video, -1)
    for i in range(<int32_t>row.length):
        slots_of(s, row[0])[kept], links_of(s, video)[kept] = slots_of(s, row[0])[i], links_of(s, video)[i]
        kept += mix[i] < 0
    resize(s, row, kept, 4, sizeof(Link))
    count_edges(s, video, 1)


cdef inline void add_link(State* s, Video* video, int32_t other, int channel, float weight,
                          const Moment* moment) noexcept nogil:
    cdef Publisher* publisher = s.publishers + video.id.publisher
    cdef Span* row = video.rows + <int>LINKS
    cdef const float* fade = fade_over(s, video.tally.epoch - moment.epoch)
    cdef int32_t at = position(s, row[0], other), scale
    cdef Link* link
    cdef float* slow
    if at < 0:
        if weight < 0:
            return  # pruned since it was added
        if row.length >= <uint32_t>publisher.max_links:
            prune(s, video, publisher.max_links * 3 // 4)
        at = row.length
        resize(s, row, at + 1, 4, sizeof(Link))
        slots_of(s, row[0])[at] = other
        memset(links_of(s, video) + at, 0, sizeof(Link))
        publisher.entries += 1
    link = links_of(s, video) + at
    slow = link.count[SLOW]
    publisher.edges -= slow[FORWARD] > 0
    for scale in range(SCALES):
        link.count[scale][channel] = added(link.count[scale][channel], weight * moment.gain[scale] * fade[scale])
    publisher.edges += slow[FORWARD] > 0
    if weight < 0 and slow[FORWARD] + slow[REVERSE] + slow[SKIP] + slow[REVERSE_SKIP] == 0:
        slots_of(s, row[0])[at], link[0] = slots_of(s, row[0])[row.length - 1], link[row.length - 1 - at]
        resize(s, row, row.length - 1, 4, sizeof(Link))
        publisher.entries -= 1
    video.change += fabs(weight) * channel_weight(channel)


cdef inline void add_audience(State* s, Span* row, uint32_t facet, uint32_t limit) noexcept nogil:
    """Space-saving counts (Metwally et al. 2005): in a full row a new value takes over the rarest."""
    cdef int32_t at = position(s, row[0], facet), i
    if at < 0 and row.length < limit:
        at = row.length
        resize(s, row, at + 1, 4, 4)
        weights_of(s, row[0])[at] = 0
    cdef float* counts = weights_of(s, row[0])
    if at < 0:
        at = 0
        for i in range(<int32_t>row.length):
            at = i if counts[i] < counts[at] else at
    slots_of(s, row[0])[at] = facet
    counts[at] += 1
    if counts[at] >= AUDIENCE_MEMORY:
        for i in range(<int32_t>row.length):
            counts[i] /= 2


cdef inline void note_new_play(State* s, Publisher* publisher, Video* video, const Play* play) noexcept nogil:
    """What only a play's first event does: none of this is ever taken back."""
    cdef Span noise = publisher.rows[<int>NOISE], shown
    cdef int32_t* entry = slots_of(s, noise) + below(scramble(publisher.noise_cursor), noise.length)
    cdef int facet
    publisher.noise_cursor += 1
    prefetch(slots_of(s, noise) + below(scramble(publisher.noise_cursor + AHEAD), noise.length))
    add_noise(s, entry[0], -1)
    entry[0] = play.video
    add_noise(s, entry[0], 1)
    for facet in range(FACETS):
        if play.facets[facet]:
            add_audience(s, video.rows + <int>AUDIENCE, play.facets[facet], AUDIENCE_PER_VIDEO)
            add_audience(s, publisher.rows + <int>PUBLISHER_AUDIENCE, play.facets[facet], AUDIENCE_PER_PUBLISHER)
    if play.depth:
        shown = s.videos[play.before[0]].rows[<int>SHOWN]
        publisher.predictions += 1
        publisher.hits += position(s, shown, play.video) >= 0


cdef inline void count_play(State* s, const Play* play) noexcept nogil:
    cdef Video* video = s.videos + play.video
    cdef Video* source
    cdef Publisher* publisher = s.publishers + video.id.publisher
    cdef Moment moment = moment_of(play.time)
    cdef float weight, linked = play.strength[0] if play.depth else 0
    cdef int32_t back
    publisher.events_counted = publisher.events
    publisher.clock = max(publisher.clock, play.time)
    touch(s, video, play.time, &moment)
    if play.depth and play.before[0] == play.video:
        video.repeats += play.is_first
    if play.weight == 0:
        return
    video.born = min(video.born or play.time, play.time)
    advance_tally(s, &publisher.tally, moment.epoch)
    add_view(s, &publisher.tally, &moment, play.weight, linked)
    add_view(s, &video.tally, &moment, play.weight, linked)
    publisher.plays += 1
    if play.is_first:
        note_new_play(s, publisher, video, play)
    for back in range(min(play.depth, REACH)):
        weight = play.weight * play.strength[back]
        if weight == 0:
            continue
        source = s.videos + play.before[back]
        touch(s, source, play.time, &moment)
        add_link(s, source, play.video, SKIP if back else FORWARD, weight, &moment)
        add_link(s, video, play.before[back], REVERSE_SKIP if back else REVERSE, weight, &moment)
        if not back or source.change > NOTABLE_CHANGE * source.tally.views[SLOW]:
            make_due(s, play.before[back], TOUCHED)
    make_due(s, play.video, TOUCHED)
    enter_pool(s, play.video)
    make_active(s, video.id.publisher)


cdef inline void prefetch_row(const State* s, int32_t slot, int32_t other, int stage) noexcept nogil:
    """The video, then its row's slots, then the link: each tells where the next is."""
    cdef const Video* video = s.videos + slot
    cdef uint32_t line
    if stage == 0:
        prefetch(video)
        prefetch(&video.tally.views[SLOW])
        prefetch(&video.change)
        prefetch(video.rows + <int>LINKS)
    elif stage == 1:
        for line in range(video.rows[<int>LINKS].length // LANES + 1):
            prefetch(slots_of(s, video.rows[<int>LINKS]) + line * LANES)
    else:
        line = min(<uint32_t>position(s, video.rows[<int>LINKS], other), video.rows[<int>LINKS].length)
        prefetch(links_of(s, video) + line)
        prefetch(&links_of(s, video)[line].count[SLOW][REVERSE_SKIP])


cdef inline void prefetch_play(const State* s, const Play* play, int stage) noexcept nogil:
    cdef int32_t back
    if stage == 0:
        prefetch(&s.videos[play.video].tally.arrivals[0])
    if stage < 2:
        prefetch_row(s, play.video, 0, stage)
    for back in range(min(play.depth, REACH)):
        prefetch_row(s, play.before[back], play.video, stage)
        if stage == 2:
            prefetch_row(s, play.video, play.before[back], stage)


cdef vectorized count_plays(State* s, int32_t start, int32_t stop) noexcept nogil:
    cdef int32_t i, stage
    for i in range(start, stop):
        for stage in range(3):
            prefetch_play(s, s.plays + min(i + (3 - stage) * AHEAD, stop - 1), stage)
        count_play(s, s.plays + i)


def count(Tables tables, int32_t start, int32_t stop):
    """Count the queued plays [start:stop]. Reaching the end of the queue empties it."""
    cdef State* s = &tables.state
    with nogil:
        count_plays(s, start, min(stop, s.header.plays))
    if stop >= s.header.plays:
        s.header.plays = 0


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
        weights[rank] = keep_direction(onward[i], weights_of(s, top)[i] - onward[i], best) + NEGLIGIBLE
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
    cdef Span* top = video.rows + <int>TOP
    cdef Blend blend = present_blend(s, video)
    cdef float mix[MAX_LINKS]
    cdef int32_t best[STRONGEST]
    cdef int32_t i
    mix_row(s, video, &blend, mix)
    resize(s, top, select_best(mix, video.rows[<int>LINKS].length, STRONGEST, best), 4, 4)
    for i in range(<int32_t>top.length):
        slots_of(s, top[0])[i] = slots_of(s, video.rows[<int>LINKS])[best[i]]
        weights_of(s, top[0])[i] = mix[best[i]]
    fill_walk_row(s, slot, &blend)


def summarize(Tables tables, const int32_t[::1] videos):
    """Bring the strongest links of those that were touched up to date."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    with nogil:
        for i in range(videos.shape[0]):
            if s.videos[videos[i]].id.flags & TOUCHED:
                summarize_row(s, videos[i])


def export_links(Tables tables, const int32_t[::1] videos, int32_t[::1] targets, float[:, :, ::1] counts):
    """Write those videos' rows one after another: counts[entry, scale, channel] as of the publisher's clock."""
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
