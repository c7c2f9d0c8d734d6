"""Counts queued plays into the graph: first for their publishers, then video by video."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from walker_ext.graph.decay cimport fade_over, moment_of
from walker_ext.graph.links cimport MAX_LINKS, Blend, blend_of, channel_weight, mix_row, prefetch_links
from walker_ext.state.heap cimport links_of, position, resize, slots_of, tails, weights_of
from walker_ext.graph.outcomes cimport LINK_MEMORY, PUBLISHER_MEMORY, VIDEO_MEMORY, add_outcome
from walker_ext.graph.popularity cimport enter_pool
from walker_ext.selection cimport set_bar
from walker_ext.simd cimport CACHE_LINE, LANES, below, prefetch, prefetch_bytes, scramble, vectorized
from walker_ext.state.tables cimport *


cdef enum:
    AUDIENCE_PER_VIDEO = 16
    AUDIENCE_PER_PUBLISHER = 256
    AUDIENCE_MEMORY = 16384  # a row of such counts is halved when one reaches this
    OUTCOMES_PER_VIDEO = 32
    DEPARTURE_MEMORY = 200  # the counts of where viewers went after an episode are halved at this
    PARTS = 16  # above REACH
    AHEAD = 8  # steps between the stages of prefetching

PARTS_PER_PLAY = 1 + REACH

cdef float RESIDUE = 1e-4  # of a weight taken back: what is left below this is rounding
cdef float NEGLIGIBLE = 1e-18
cdef float NOTABLE_CHANGE = 0.1  # skip links alone make a list due when they reach this part of its views


ctypedef struct Part:  # what one play changes in one video
    int32_t video
    uint32_t code  # play * PARTS + the number that `video_of` takes

# The links of the video that is being counted. Its block on the heap grows at once, but shrinks only when the
# row is closed: a much watched video would else be moved four times for every pruning.
ctypedef struct OpenRow:
    Video* video
    int32_t* slots
    Link* links
    int32_t length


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
    for k in range(VIEW_SCALES):
        video.newcomers[k] = video.newcomers[k] * fade[k] if video.newcomers[k] > NEGLIGIBLE else 0
    advance_tally(s, &video.tally, epoch)


cdef inline void touch(State* s, Video* video, const Play* play) noexcept nogil:
    video.id.latest = max(video.id.latest, play.time)
    if video.tally.epoch < play.moment.epoch:
        advance_video(s, video, play.moment.epoch)


cdef inline double added(double count, double amount) noexcept nogil:
    return count + amount if count + amount > -RESIDUE * amount else 0


cdef inline void add_view(const State* s, Tally* tally, const Play* play, float weight) noexcept nogil:
    cdef const float* fade = fade_over(s, tally.epoch - play.moment.epoch)
    cdef float linked = play.strength[0] if play.depth else 0
    cdef double amount
    cdef int scale
    for scale in range(VIEW_SCALES):
        amount = <double>weight * play.moment.gain[scale] * fade[scale]
        tally.views[scale] = added(tally.views[scale], amount)
        tally.arrivals[scale] = added(tally.arrivals[scale], amount * linked)


cdef inline void add_newcomer(const State* s, Video* video, const Play* play) noexcept nogil:
    cdef const float* fade = fade_over(s, video.tally.epoch - play.moment.epoch)
    cdef float weight = play.weight * (1 - play.reputation)
    cdef int scale
    for scale in range(VIEW_SCALES):
        video.newcomers[scale] = added(
            video.newcomers[scale], weight * play.moment.gain[scale] * fade[scale])


cdef inline void open_row(const State* s, OpenRow* row, Video* video) noexcept nogil:
    row.video, row.length = video, video.rows[<int>LINKS].length
    row.slots, row.links = slots_of(s, video.rows[<int>LINKS]), links_of(s, video)


cdef inline void close_row(State* s, OpenRow* row) noexcept nogil:
    resize(s, row.video.rows + <int>LINKS, row.length, 4, sizeof(Link))


cdef inline void prune(State* s, OpenRow* row, int32_t keep) noexcept nogil:
    """Keep the strongest links of a full row as of its own latest time, which no tick has a say in."""
    cdef Publisher* publisher = s.publishers + row.video.id.publisher
    cdef Moment now = moment_of(row.video.id.latest)
    cdef Blend blend = blend_of(s, row.video, &now)
    cdef float mix[MAX_LINKS]
    cdef int32_t keys[MAX_LINKS + LANES]
    cdef int32_t i, kept = 0, edges_lost = 0
    mix_row(s, row.video, &blend, mix)
    cdef int32_t bar = set_bar(mix, row.length, keep, keep, keys)
    for i in range(row.length):
        edges_lost += (keys[i] <= bar) & (row.links[i].count[SLOW][FORWARD] > 0)
        row.slots[kept], row.links[kept] = row.slots[i], row.links[i]
        kept += keys[i] > bar
    publisher.edges -= edges_lost
    publisher.entries -= row.length - kept
    row.length = kept


cdef inline int32_t append_link(State* s, OpenRow* row, int32_t other) noexcept nogil:
    cdef Publisher* publisher = s.publishers + row.video.id.publisher
    if row.length >= publisher.max_links:
        close_row(s, row)  # it is longer than the row only if the limit was once higher
        open_row(s, row, row.video)
        prune(s, row, publisher.max_links * 3 // 4)
    row.length += 1
    if <uint32_t>row.length > row.video.rows[<int>LINKS].length:
        close_row(s, row)
        open_row(s, row, row.video)
    row.slots[row.length - 1] = other
    memset(row.links + row.length - 1, 0, sizeof(Link))
    publisher.entries += 1
    return row.length - 1


cdef inline void add_link(State* s, OpenRow* row, int32_t other, int channel, const Play* play,
                          int32_t back) noexcept nogil:
    cdef float weight = play.weight * play.strength[back]
    cdef Publisher* publisher = s.publishers + play.publisher
    cdef const float* fade = fade_over(s, row.video.tally.epoch - play.moment.epoch)
    cdef int32_t at = position(s, Span(row.video.rows[<int>LINKS].at, row.length), other), scale
    if at < 0:
        if weight < 0:
            return  # pruned since it was added
        at = append_link(s, row, other)
    cdef Link* link = row.links + at
    cdef float* slow = link.count[SLOW]
    if channel == FORWARD:
        publisher.edges -= slow[FORWARD] > 0
    for scale in range(SCALES):
        link.count[scale][channel] = added(
            link.count[scale][channel], weight * play.moment.gain[scale] * fade[scale])
    if channel == FORWARD:
        publisher.edges += slow[FORWARD] > 0
    if weight < 0 and slow[FORWARD] + slow[REVERSE] + slow[SKIP] + slow[REVERSE_SKIP] == 0:
        row.length -= 1
        row.slots[at], link[0] = row.slots[row.length], row.links[row.length]
        publisher.entries -= 1
    row.video.change += fabs(weight) * channel_weight(channel)


cdef inline void add_facet(State* s, Span* row, uint32_t facet, uint32_t limit) noexcept nogil:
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


cdef inline void add_audience(State* s, Span* row, const Play* play, uint32_t limit) noexcept nogil:
    cdef int facet
    for facet in range(FACETS):
        if play.facets[facet]:
            add_facet(s, row, play.facets[facet], limit)


cdef inline void add_link_outcome(State* s, Video* source, const Play* play) noexcept nogil:
    """In a full row, a new link takes the place of the one with the fewest plays."""
    cdef Span* row = source.rows + <int>LINK_OUTCOMES
    cdef int32_t at = position(s, row[0], play.video), i
    cdef Outcomes* outcomes
    if at < 0 and play.outcome.plays <= 0:
        return
    if at < 0:
        at = min(row.length, OUTCOMES_PER_VIDEO - 1)
        if row.length < OUTCOMES_PER_VIDEO:
            resize(s, row, row.length + 1, 4, sizeof(Outcomes))
            (<Outcomes*>tails(s, row[0], sizeof(Outcomes)))[at].plays = 0
        outcomes = <Outcomes*>tails(s, row[0], sizeof(Outcomes))
        for i in range(<int32_t>row.length):
            at = i if outcomes[i].plays < outcomes[at].plays else at
        slots_of(s, row[0])[at], outcomes[at] = play.video, Outcomes(0, 0)
    add_outcome(<Outcomes*>tails(s, row[0], sizeof(Outcomes)) + at, play.outcome, LINK_MEMORY)


cdef inline void add_departure(const State* s, Video* source, const Play* play) noexcept nogil:
    """Where an episode's viewers have chosen to go since the next one came out."""
    cdef Span following = source.rows[<int>NEXT_EPISODE]
    if not following.length or play.is_autoplay or play.time < s.videos[slots_of(s, following)[0]].released:
        return
    source.departures += 1
    source.departures_to_next += play.video == slots_of(s, following)[0]
    if source.departures >= DEPARTURE_MEMORY:
        source.departures, source.departures_to_next = source.departures / 2, source.departures_to_next / 2


cdef inline bint has_outcome(const Play* play) noexcept nogil:
    return play.outcome.plays != 0 or play.outcome.watched != 0


cdef inline bint is_click(const Play* play) noexcept nogil:
    return play.place and not play.is_autoplay


cdef inline void count_for_publisher(State* s, const Play* play) noexcept nogil:
    cdef Publisher* publisher = s.publishers + play.publisher
    cdef Span table = publisher.rows[<int>NEGATIVE_TABLE]
    cdef int32_t* entry
    publisher.events_counted = publisher.events
    publisher.clock = max(publisher.clock, play.time)
    if has_outcome(play):
        add_outcome(&publisher.outcomes, play.outcome, PUBLISHER_MEMORY)
    if play.weight == 0:
        return
    if publisher.tally.epoch < play.moment.epoch or publisher.established.epoch < publisher.tally.epoch:
        advance_tally(s, &publisher.tally, play.moment.epoch)
        advance_tally(s, &publisher.established, publisher.tally.epoch)
    add_view(s, &publisher.tally, play, play.weight)
    add_view(s, &publisher.established, play, play.weight * play.reputation)
    publisher.exposure.clicks += is_click(play)
    publisher.plays += 1
    make_active(s, play.publisher)
    if play.is_first:  # what follows is never taken back
        entry = slots_of(s, table) + below(scramble(publisher.negative_cursor), table.length)
        publisher.negative_cursor += 1
        prefetch(slots_of(s, table) + below(scramble(publisher.negative_cursor + AHEAD), table.length))
        add_negatives(s, entry[0], -1)
        entry[0] = play.video
        add_negatives(s, entry[0], 1)
        add_audience(s, publisher.rows + <int>PUBLISHER_AUDIENCE, play, AUDIENCE_PER_PUBLISHER)


cdef inline void count_for_video(State* s, OpenRow* row, const Play* play) noexcept nogil:
    cdef Video* video = row.video
    cdef int32_t back
    touch(s, video, play)
    if play.depth and play.before[0] == play.video:
        video.repeats += play.is_first
    if has_outcome(play):
        add_outcome(&video.outcomes, play.outcome, VIDEO_MEMORY)
    if play.weight == 0:
        return
    video.born = min(video.born or play.time, play.time)
    add_view(s, &video.tally, play, play.weight)
    if play.reputation < 1:
        add_newcomer(s, video, play)
    video.exposure.clicks += is_click(play)
    if play.is_first:
        add_audience(s, video.rows + <int>AUDIENCE, play, AUDIENCE_PER_VIDEO)
    for back in range(min(play.depth, REACH)):
        if play.strength[back]:
            add_link(s, row, play.before[back], REVERSE_SKIP if back else REVERSE, play, back)
    make_due(s, play.video, TOUCHED)
    enter_pool(s, play.video)


cdef inline void count_for_source(State* s, OpenRow* row, const Play* play, int32_t back) noexcept nogil:
    cdef Video* source = row.video
    touch(s, source, play)
    if play.weight:
        add_link(s, row, play.video, SKIP if back else FORWARD, play, back)
    if not back and has_outcome(play):
        add_link_outcome(s, source, play)
    if not back and play.is_first:
        add_departure(s, source, play)
        s.publishers[play.publisher].predictions += 1
        s.publishers[play.publisher].hits += position(s, source.rows[<int>SHOWN], play.video) >= 0
    if not back or source.change > NOTABLE_CHANGE * source.tally.views[SLOW]:
        make_due(s, play.before[back], TOUCHED)


def count_for_publishers(Tables tables, int32_t start, int32_t stop):
    """The part of the queued plays [start:stop] that is no one video's."""
    cdef State* s = &tables.state
    cdef int32_t i
    with nogil:
        for i in range(start, stop):
            s.plays[i].moment = moment_of(s.plays[i].time)
            count_for_publisher(s, s.plays + i)


cdef inline int32_t video_of(const Play* play, int32_t part) noexcept nogil:
    """Part 0 of a play is for its own video, and part n for the nth before it. -1 where it has no link."""
    if not part:
        return play.video
    cdef bint changes_it = play.weight != 0 or part == 1 and has_outcome(play)
    return play.before[part - 1] if changes_it and play.strength[part - 1] else -1


def group_by_video(Tables tables, int32_t[::1] places, int32_t[::1] videos, int32_t[:, ::1] parts):
    """Sort the parts of the queued plays by video, each video's staying in order, and return their number.

    A row is then fetched from memory once, however many plays change it. `places` is by slot, and zero before
    and after; `videos` is scratch. `parts` is [most, 2], for `Part`s.
    """
    cdef const State* s = &tables.state
    cdef int32_t i, part, slot, n = 0, total = 0
    with nogil:
        for i in range(s.header.plays):
            for part in range(1 + min(s.plays[i].depth, REACH)):
                slot = video_of(s.plays + i, part)
                if slot >= 0:
                    videos[n] = slot
                    n += not places[slot]
                    places[slot] += 1
        for i in range(n):
            places[videos[i]], total = total, total + places[videos[i]]
        for i in range(s.header.plays):
            for part in range(1 + min(s.plays[i].depth, REACH)):
                slot = video_of(s.plays + i, part)
                if slot >= 0:
                    parts[places[slot], 0], parts[places[slot], 1] = slot, i * PARTS + part
                    places[slot] += 1
        for i in range(n):
            places[videos[i]] = 0
    return total


cdef vectorized count_parts(State* s, const Part* parts, Py_ssize_t n) noexcept nogil:
    cdef OpenRow row
    cdef const Part* coming
    cdef Py_ssize_t i
    open_row(s, &row, s.videos + parts[0].video)
    for i in range(n):
        coming = parts + min(i + 2 * AHEAD, n - 1)
        prefetch_bytes(s.plays + coming.code // PARTS, sizeof(Play))
        prefetch_bytes(s.videos + coming.video, 4 * CACHE_LINE)
        coming = parts + i + AHEAD
        if i + AHEAD < n and coming.video != (coming - 1).video:
            prefetch_links(s, s.videos + coming.video)
        if row.video != s.videos + parts[i].video:
            close_row(s, &row)
            open_row(s, &row, s.videos + parts[i].video)
        if parts[i].code % PARTS:
            count_for_source(s, &row, s.plays + parts[i].code // PARTS, parts[i].code % PARTS - 1)
        else:
            count_for_video(s, &row, s.plays + parts[i].code // PARTS)
    close_row(s, &row)


def count_for_videos(Tables tables, const int32_t[:, ::1] parts):
    """Count one or more of the parts that `group_by_video` wrote."""
    with nogil:
        count_parts(&tables.state, <const Part*>&parts[0, 0], parts.shape[0])


def clear_plays(Tables tables):
    tables.state.header.plays = 0
